"""A sample in memory: each kind of evidence as read, with cells in rows.

Every part lists its own cells, in its own order, under the spelling of `Sample.cells`.
Known labels are not part of a sample, so that they cannot reach the clustering.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.loci import Loci
from caisc_engine.model import Genome, LayerName


@dataclass(frozen=True)
class AlleleCounts:
    cells: list[str]
    variants: list[str]
    depth: csr_array
    """(cells, variants) int32 reads, with sorted indices and no stored zero."""
    alt: Ints
    """int32 alternative reads, one for each entry of `depth.data`."""
    called: csr_array | None = None
    """(cells, variants) true where a variant was called; may be true where there are no reads."""

    def alt_matrix(self) -> csr_array:
        """(cells, variants) `alt` on the pattern of `depth`, whose arrays it shares."""
        return csr_array((self.alt, self.depth.indices, self.depth.indptr), self.depth.shape)

    @cached_property
    def variant_only(self) -> bool:
        """Whether reads were kept only where a variant was called, as in merged per-cell VCFs.

        A pileup covers reference cells too. At great depth these have a few alt reads by error.
        """
        shows_variant = 20 * self.alt.astype(np.float32) >= self.depth.data
        return int(np.count_nonzero(shows_variant)) > 0.9 * len(self.alt)


@dataclass(frozen=True)
class Expression:
    cells: list[str]
    genes: list[str]
    """Every gene, placed or not, in the user's spelling."""
    counts: csr_array
    """(cells, genes) float32 counts or TPM, never logarithms."""
    placed: Ints
    """The columns of the genes that have a position, in genome order."""
    loci: Loci
    """The positions of `placed`."""
    symbols: list[str] | None = None
    """A symbol for each gene, where `genes` are ids; the id itself if it has none."""


@dataclass(frozen=True)
class Profiles:
    """Copy-number profiles: inferCNV's ratios around 1, or another tool's values."""

    cells: list[str]
    features: list[str]
    values: Floats
    """(cells, features), all finite."""
    placed: Ints | None = None
    """The columns of the features that have a position, in genome order; None if few do."""
    loci: Loci | None = None


@dataclass(frozen=True)
class BinCounts:
    cells: list[str]
    loci: Loci
    counts: Floats
    """(cells, bins) float32 reads; NaN where the file was blank, NA or -1."""
    gc: Floats | None = None
    """(bins,) from 0 to 1; NaN where unknown."""
    mappability: Floats | None = None
    """(bins,) from 0 to 1; NaN where unknown."""
    ploidy: Floats | None = None
    """(cells,) measured ploidy; NaN where unknown."""


@dataclass(frozen=True)
class Distances:
    cells: list[str]
    values: Floats
    """(cells, cells), finite and symmetric; may be shifted or scaled, as z-scores are."""


@dataclass(frozen=True)
class Sample:
    cells: list[str]
    """Every cell of any layer, in input order."""
    alleles: AlleleCounts | None = None
    expression: Expression | None = None
    profiles: Profiles | None = None
    bins: BinCounts | None = None
    distances: dict[LayerName, Distances] = field(default_factory=dict)
    references: dict[str, str] = field(default_factory=dict)
    """The group of each cell that `reference_groups` names as normal."""
    genome: Genome | None = None
    """The assembly, given or inferred; None if the inputs do not tell."""
    gene_sets: dict[str, list[str]] = field(default_factory=dict)

    def index(self, cells: Sequence[str]) -> Ints:
        """Where each of these cells stands in `self.cells`."""
        return np.fromiter(map(self._positions.__getitem__, cells), np.intp, len(cells))

    def is_reference(self, cells: Sequence[str]) -> Bools:
        return np.fromiter(map(self.references.__contains__, cells), bool, len(cells))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {cell: position for position, cell in enumerate(self.cells)}
