"""What either method returns. Every per-cell array follows `Sample.cells`."""

from collections.abc import Callable
from dataclasses import dataclass, field

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.sample import Distances, Profiles
from caisc_engine.model import LayerName
from caisc_engine.results import CellStatus
from caisc_engine.results.clustering import Concordance, KSelection, Split

FUSED = "fused"


@dataclass(frozen=True)
class Dendrogram:
    """A tree of cells. In a large sample a leaf is a pool of similar cells."""

    linkage: Floats
    """(leaves - 1, 4), in SciPy's form."""
    leaf: Ints
    """(cells,) each cell's leaf; -1 for a cell outside the tree."""


@dataclass(frozen=True)
class Clustering:
    clone: Ints
    """(cells,) from 1 by falling size; 0 unless the cell is assigned."""
    status: list[CellStatus]
    reasons: dict[int, str]
    """Why a cell was set aside, by its position."""
    weights: dict[LayerName, float]
    layer_clones: dict[LayerName, Ints]
    """Each layer's own clustering; 0 for a cell outside it."""
    trees: dict[str, Dendrogram]
    """By layer name, and `FUSED`."""
    concordance: list[Concordance]
    k_selection: KSelection
    distances: Callable[[str, Ints | None], Distances]
    """Distances in a layer or `FUSED`, among the cells at the given positions or else all."""
    qc: dict[str, Floats] = field(default_factory=dict)
    """Per-cell figures by column name; NaN where a cell has none."""
    confidence: Floats | None = None
    stability: Floats | None = None
    """(k,)"""
    splits: list[Split] = field(default_factory=list)
    profiles: Profiles | None = None
    """The published method's gene-level profiles, kept when `cnv_profiles.tsv` is wanted."""
    min_mean_expression: float | None = None
    """The threshold that was used."""

    @property
    def k(self) -> int:
        return int(self.clone.max())
