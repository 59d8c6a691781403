"""Copy number from expression: single cells in windows, and pools gene by gene."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from caisc_engine.copy_number.contrast import Contrast, cell_windows
from caisc_engine.core.aggregate import sum_by_group
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.kernels import in_blocks, kernel
from caisc_engine.core.loci import Loci
from caisc_engine.core.sample import Expression
from caisc_engine.genome.windows import Windows
from caisc_engine.layers.expression.gene_blocks import in_gene_blocks
from caisc_engine.layers.expression.gene_contrast import contrast_genes
from caisc_engine.layers.expression.genes import FEWEST_COUNTS, cell_totals, gene_totals
from caisc_engine.model import Genome

_FEWEST_GENES = 20
_MOST_GENES = 9000
_GENES_PER_WINDOW = 10
_RARELY_SEEN = 0.15
# In one cell a gene counts for at most this many molecules, plus this many times its expectation.
_BURST = 4.0


@dataclass(frozen=True)
class ExpressionTrack:
    """Counts here are in molecules, so that UMIs, reads and TPM have noise of one scale."""

    cells: list[str]
    layout: Windows
    levels: Floats
    expression: Expression
    rows: Ints
    """(cells,) rows of the expression matrix."""
    columns: Ints
    """Its autosomal genes outside the `gene_blocks`. These are the columns of a pool."""
    loci: Loci
    """The positions of `columns`."""
    expressed: Bools
    """(columns,) the features of `layout`."""
    molecules: Floats
    """(cells,) the molecules that one count adds to a pool; fewer in a cell deeper than most."""
    least_change: float = np.log(1.18)

    @classmethod
    def of(cls, expression: Expression, usable: Bools, genome: Genome | None) -> Self | None:
        """The track of the `usable` cells; None if too few cells or genes have counts."""
        symbols = expression.symbols or expression.genes
        placed = [symbols[gene] for gene in expression.placed.tolist()]
        kept = expression.loci.autosomal() & ~in_gene_blocks(expression.loci, placed, genome)
        columns, loci = expression.placed[kept], expression.loci.take(kept)
        totals = cell_totals(expression, columns)[0]
        rows = np.flatnonzero(usable & (totals >= FEWEST_COUNTS))
        if not len(rows):
            return None
        totals = totals[rows]
        factor = np.minimum(np.median(totals) / totals, 1)
        sums = _sums(expression.counts, rows, factor, np.zeros(len(rows), int), 1)[0, columns]
        seen = gene_totals(expression, rows)[1, columns]
        unit = _counts_per_molecule(sums, seen, len(rows))
        mean = sums / unit / len(rows)
        expressed = (seen >= 3) & (seen >= np.sort(seen)[-_MOST_GENES:][0])
        if expressed.sum() < _FEWEST_GENES:
            return None
        # A strong gene's noise is its regulation, so it says no more than a middling one.
        mean, weight = mean[expressed], 1 / (1 + mean[expressed])
        names = [symbols[gene] for gene in columns[expressed].tolist()]
        layout = cell_windows(loci.take(expressed), mean * weight, _GENES_PER_WINDOW, names)
        depth = totals * len(rows) / sums.sum()
        levels = _levels(expression, rows, depth, columns[expressed], layout, mean, weight, unit)
        cells = [expression.cells[row] for row in rows.tolist()]
        return cls(cells, layout, levels, expression, rows, columns, loci, expressed, factor / unit)

    def pool(self, group: Ints, groups: int) -> Floats:
        return _sums(self.expression.counts, self.rows, self.molecules, group, groups)[
            :, self.columns
        ]

    def contrast(self, pools: Floats, normals: Floats) -> Contrast:
        genes = self.expressed
        return contrast_genes(pools[:, genes], normals[:, genes], self.layout.features)


def _counts_per_molecule(sums: Floats, seen: Floats, cells: int) -> float:
    """Where a gene is rarely seen, a cell that shows it has about one molecule."""
    shown = seen > 0
    rare = shown & (seen <= np.maximum(_RARELY_SEEN * cells, np.quantile(seen[shown], 0.05)))
    return float(np.median(sums[rare] / seen[rare]))


def _sums(counts: csr_array, rows: Ints, factor: Floats, group: Ints, groups: int) -> Floats:
    everyone, weight = np.full(counts.shape[0], -1), np.zeros(counts.shape[0])
    everyone[rows], weight[rows] = group, factor
    return sum_by_group(counts, everyone, groups, weight)


def _levels(
    expression: Expression,
    rows: Ints,
    depth: Floats,
    columns: Ints,
    layout: Windows,
    mean: Floats,
    weight: Floats,
    unit: float,
) -> Floats:
    """(cells, windows) weighted molecules over those expected, scaled to a mean of 1 per cell."""
    counts, lengths = expression.counts, np.diff(layout.edges)
    expected = np.repeat(np.add.reduceat(mean * weight, layout.edges[:-1]), lengths)
    window, terms = np.zeros(counts.shape[1], np.uint16), np.zeros((counts.shape[1], 2), np.float32)
    window[columns] = np.repeat(np.arange(len(lengths)), lengths)
    terms[columns] = np.column_stack([weight / expected / unit, _BURST * mean * unit])
    levels = np.zeros((len(rows), len(lengths)), np.float32)
    genes = (counts.indptr, counts.indices, counts.data, window, terms, _BURST * unit)
    in_blocks(lambda a, b: _add_windows(rows[a:b], depth[a:b], *genes, levels[a:b]), len(rows), 512)
    levels /= np.maximum(levels.mean(axis=1, keepdims=True), 1e-9)
    return levels


@kernel
def _add_windows(
    rows: Ints,
    depth: Floats,
    indptr: Ints,
    indices: Ints,
    counts: Floats,
    window: Ints,
    terms: Floats,
    burst: float,
    levels: Floats,
) -> None:
    for cell in range(len(rows)):
        into, floor, scale = levels[cell], np.float32(burst), np.float32(depth[cell])
        for entry in range(np.uint64(indptr[rows[cell]]), np.uint64(indptr[rows[cell] + 1])):
            gene = np.uint32(indices[entry])
            ceiling = floor + scale * terms[gene, 1]
            into[window[gene]] += terms[gene, 0] * min(counts[entry], ceiling)
