"""Which cells each layer can use, and from that each cell's status."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.sample import Sample
from caisc_engine.errors import InputError
from caisc_engine.results import CellStatus


@dataclass
class Roster:
    sample: Sample
    reasons: dict[int, str] = field(default_factory=dict)
    qc: dict[str, Floats] = field(default_factory=dict)
    status: list[CellStatus] = field(init=False)

    def __post_init__(self) -> None:
        references = self.sample.references
        self.status = ["reference" if c in references else "assigned" for c in self.sample.cells]

    def set_aside(self, position: int, status: CellStatus, reason: str) -> None:
        """The first reason to set a cell aside stands."""
        if self.status[position] == "assigned":
            self.status[position] = status
            self.reasons[int(position)] = reason

    def record(self, name: str, positions: Ints, values: Floats) -> None:
        self.qc[name] = np.full(len(self.status), np.nan)
        self.qc[name][positions] = values

    def assigned(self, k: int | str) -> Ints:
        """The positions of the cells left to cluster, which must be enough for k."""
        positions = np.flatnonzero([status == "assigned" for status in self.status])
        needed = max(2, k) if isinstance(k, int) else 2
        if len(positions) < needed:
            commonest = Counter(self.reasons.values()).most_common(1)
            raise InputError(
                "too_few_cells",
                f"{len(positions)} of {len(self.status)} cells are left to cluster once reference "
                f"cells and unusable cells are set aside, and at least {needed} are needed."
                + (" Lower `k`." if len(positions) >= 2 else "")
                + "".join(f" The commonest reason: {reason}." for reason, _ in commonest),
            )
        return positions

    def spread(self, positions: Ints, values: Ints, others: int) -> Ints:
        """Lay values out over all of the sample's cells."""
        everywhere = np.full(len(self.status), others)
        everywhere[positions] = values
        return everywhere
