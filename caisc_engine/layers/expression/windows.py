"""Expression summed over windows of neighbouring genes, each gene weighed by what it can tell."""

import numpy as np

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.kernels import in_blocks, kernel
from caisc_engine.core.sample import Expression
from caisc_engine.genome.windows import Windows
from caisc_engine.layers.expression.gaussian_contiguity import Contiguity, window_count
from caisc_engine.layers.expression.genes import choose_genes

# A count y becomes y / (y + knee): linear around the gene's mean, and bounded for a burst.
_KNEE = 4.0
# No gene weighs more than this quantile of them, or a few housekeeping genes would lead.
_WEIGHT_CAP = 0.5
# One cluster of related genes (HLA, histones) fills a window or two, so an event needs five.
_CEILING = 2.6
_CELLS_FOR_MOMENTS = 4000


def expression_windows(
    expression: Expression, rows: Ints, totals: Floats, min_mean: float
) -> tuple[Floats, Contiguity]:
    """(rows, windows) values with unit variance per gene.

    `rows` are in a shuffled order; `totals` has the counts of every cell.
    """
    some = min(len(rows), _CELLS_FOR_MOMENTS)
    genes = choose_genes(expression, rows[:some], min_mean)
    counts, width = expression.counts, len(genes.columns)
    scale = (np.median(totals[rows]) / totals[rows]).astype(np.float32)
    slot = np.where(genes.slot < 0, width, genes.slot).astype(np.uint32)
    entries = (counts.indptr, counts.indices, counts.data)

    def moments(knee: Floats) -> Floats:
        sums = in_blocks(
            lambda a, b: _moments(rows[a:b], scale[a:b], *entries, slot, knee), some, 500
        )
        return np.sum(sums, axis=0).T / some

    knee = (_KNEE * (moments(np.ones(width + 1, np.float32))[0] + 1)).astype(np.float32)
    _, mean, square = moments(knee)[:, :width]
    deviation = np.sqrt(np.maximum(square - mean**2, 1e-4 * square + 1e-12))
    # The bounded value x moves by x (1 - x) when log copy number rises by one.
    response = (mean - square) / deviation
    weight = np.minimum(response, np.quantile(response, _WEIGHT_CAP))
    windows = Windows.of(genes.loci, window_count(weight), weight**2)
    window, boundaries = windows.expand(np.arange(len(windows))), windows.loci.boundaries()
    weight /= np.sqrt(np.maximum(np.bincount(window, weight**2), 1e-12))[window]

    values = np.empty((len(rows), boundaries[-1]), np.float32)
    offset = np.bincount(window, weight * mean / deviation).astype(np.float32)
    slope = np.append(weight / deviation, 0).astype(np.float32)
    window_of = np.append(window, 0).astype(np.uint32)[slot]
    projection = (*entries, knee[slot], slope[slot], window_of, offset)
    in_blocks(
        lambda a, b: _project(rows[a:b], scale[a:b], *projection, values[a:b]),
        len(rows),
        500,
    )
    response = np.maximum(np.bincount(window, weight * response), 1e-6)
    return values, Contiguity(boundaries, response, _CEILING)


@kernel
def _moments(
    rows: Ints, scale: Floats, indptr: Ints, indices: Ints, counts: Floats, slot: Ints, knee: Floats
) -> Floats:
    """(genes + 1, 3) sums of the scaled count, of its bounded value, and of that squared."""
    sums = np.zeros((len(knee), 3))
    for cell in range(len(rows)):
        for entry in range(np.uint64(indptr[rows[cell]]), np.uint64(indptr[rows[cell] + 1])):
            gene, count = slot[np.uint32(indices[entry])], counts[entry] * scale[cell]
            bounded = count / (count + knee[gene])
            sums[gene, 0] += count
            sums[gene, 1] += bounded
            sums[gene, 2] += bounded * bounded
    return sums


@kernel
def _project(
    rows: Ints,
    scale: Floats,
    indptr: Ints,
    indices: Ints,
    counts: Floats,
    knee: Floats,
    slope: Floats,
    window: Ints,
    offset: Floats,
    out: Floats,
) -> None:
    # Neighbouring entries often share a window; taking turns between rows keeps the adds apart.
    sums = np.empty((4, len(offset)), np.float32)
    for cell in range(len(rows)):
        sums[:] = 0
        for entry in range(np.uint64(indptr[rows[cell]]), np.uint64(indptr[rows[cell] + 1])):
            gene, count = np.uint32(indices[entry]), counts[entry] * scale[cell]
            sums[entry & np.uint64(3), window[gene]] += slope[gene] * count / (count + knee[gene])
        for at in range(len(offset)):
            out[cell, at] = sums[0, at] + sums[1, at] + sums[2, at] + sums[3, at] - offset[at]
