"""Everything that is known about the clones once they are found."""

from dataclasses import dataclass, field

import numpy as np

from caisc_engine.arrays import Bools, Floats
from caisc_engine.loci import Loci
from caisc_engine.results.clones import Call, Clone, CloneTree, DifferentialExpression


@dataclass(frozen=True)
class Landscape:
    """Copy number along the genome against the normal baseline, for figures and exports."""

    loci: Loci
    """Windows of genes, or of DNA bins."""
    names: list[str]
    """A label for each window, such as its first and last gene."""
    log2_ratio: Floats
    """(cells, windows) float32, following `Sample.cells`; NaN for a cell with no such evidence."""
    clone_log2_ratio: Floats
    """(k, windows) each clone's segmented profile."""
    relative_to_sample: bool
    """True when no normal cells were named or found."""

    def measured(self) -> Bools:
        """(cells,) true for the cells that have a profile."""
        return ~np.isnan(self.log2_ratio[:, 0])


@dataclass(frozen=True)
class CloneGenotypes:
    variants: list[str]
    alt: Floats
    """(k, variants) pooled alternative reads."""
    depth: Floats
    posterior: Floats
    """(k, variants) the probability that the clone carries the variant."""


@dataclass(frozen=True)
class CloneBiology:
    clones: list[Clone]
    calls: list[Call | None]
    """Per cell, following `Sample.cells`."""
    figures: dict[str, Floats] = field(default_factory=dict)
    """Per-cell figures by column name of `cells.tsv`; NaN where a cell has none."""
    landscape: Landscape | None = None
    genotypes: CloneGenotypes | None = None
    tree: CloneTree | None = None
    differential_expression: DifferentialExpression | None = None
