"""Everything that is known about the clones once they are found."""

from dataclasses import dataclass, field

import numpy as np

from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.loci import Loci
from caisc_engine.results.clones import (
    Call,
    Clone,
    CloneTree,
    DifferentialExpression,
    GeneSetTest,
)


@dataclass(frozen=True)
class CloneSegments:
    """Each clone's genome in stretches of one level, by clone and then position."""

    clone: Ints
    chrom: list[str]
    start: Ints
    end: Ints
    features: Ints
    """The genes or bins in each."""
    log2_ratio: Floats


@dataclass(frozen=True)
class Landscape:
    """Copy number along the genome against the normal baseline, for figures and exports."""

    loci: Loci
    """Windows of genes, or of DNA bins; a few hundred."""
    names: list[str]
    """A label for each window, such as its first and last gene."""
    log2_ratio: Floats
    """(cells, windows) float32, following `Sample.cells`; NaN for a cell with no such evidence."""
    clone_log2_ratio: Floats
    """(k, windows) each clone's segmented profile."""
    segments: CloneSegments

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
    log_likelihood_ratio: Floats
    """(k, variants) the evidence that it does; 0 where there is none."""
    marker: Bools
    """(k, variants) true where the clone carries a variant that another clone lacks."""
    germline: Bools
    """(variants,) true where the reference cells carry it."""


@dataclass(frozen=True)
class GeneTests:
    """Every test of one comparison. The arrays follow `genes`."""

    clone: int
    against: list[int]
    genes: Ints
    """The columns of `Expression.counts` that were tested, from most raised to most lowered."""
    u: Floats
    """Mann and Whitney's U of the clone."""
    z: Floats
    p: Floats
    p_adjusted: Floats
    log2_fold_change: Floats
    detected: Floats
    """The share of the clone's cells that express the gene."""
    detected_against: Floats
    in_event: Bools
    gene_sets: list[GeneSetTest] = field(default_factory=list)


@dataclass
class CloneBiology:
    clones: list[Clone]
    calls: list[Call | None]
    """Per cell, following `Sample.cells`."""
    figures: dict[str, Floats] = field(default_factory=dict)
    """Per-cell figures by column name of `cells.tsv`; NaN where a cell has none."""
    landscape: Landscape | None = None
    """None without copy-number evidence that has positions."""
    genotypes: CloneGenotypes | None = None
    tree: CloneTree | None = None
    differential_expression: DifferentialExpression | None = None
    gene_tables: list[GeneTests] = field(default_factory=list)
