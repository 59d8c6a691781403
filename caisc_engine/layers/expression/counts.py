"""Each cell's molecules in windows of genes, and those that a diploid cell of its state would have.

A gene's count is weighted by 1 / (1 + phi m), with m its mean in the cell's state s, which makes
the sum as informative as it can be and gives it a Poisson's variance. `expected` is the state's own
mean with its log ratio against the atlas taken out. Clustering, events and calls all read these.
"""

import numpy as np

from caisc_engine.copy_number.log_ratios import Grid, LogRatios, contiguous_part
from caisc_engine.copy_number.window_counts import WindowCounts
from caisc_engine.core.aggregate import sum_by_group
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.counts import Counts
from caisc_engine.core.kernels import in_blocks, kernel, next_eight
from caisc_engine.genome.windows import Windows
from caisc_engine.layers.expression.molecules import Molecules

# Tuned. A window holds about this many well-measured genes, unless that would make too many.
MOST_WINDOWS, _GENES_PER_WINDOW = 400, 15
# Conventional: a gene is half measured at this share of the molecules.
_HALF_MEASURED = 1.5e-5
# Tuned: in one cell a gene counts for at most this many molecules, plus so many times its mean.
_BURST = 4.0
# Conventional: programmes are fitted to this many cells at most, and need so many for each.
_CELLS_FOR_PROGRAMMES, _CELLS_PER_PROGRAMME = 5000, 20


def gene_windows(molecules: Molecules) -> Windows:
    share = molecules.mean / molecules.mean.sum()
    information = share / (share + _HALF_MEASURED)
    expression = molecules.expression
    names = [expression.names[gene] for gene in molecules.columns.tolist()]
    count = min(MOST_WINDOWS, int(information.sum() / _GENES_PER_WINDOW))
    return Windows.of(molecules.loci, count, information, names)


def count_windows(
    molecules: Molecules,
    state: Ints,
    points: Floats,
    means: Floats,
    windows: Windows,
    log_ratios: Floats,
    grid: Grid,
) -> WindowCounts:
    """`means` is (states, genes) molecules at a depth of 1, and `log_ratios` (states, windows)."""
    depth, states = molecules.depth, len(means)
    typical = (np.bincount(state, depth) / np.bincount(state))[:, None] * means
    terms = np.zeros((states, means.shape[1] + 1, 2), np.float32)
    terms[:, :-1, 0] = 1 / (1 + molecules.overdispersion(state) * typical) / molecules.unit
    terms[:, :-1, 1] = _BURST * molecules.unit * means
    # By column of the matrix, which saves the kernel a look-up for each count.
    slot = molecules.slots(np.arange(means.shape[1]))
    window = np.append(windows.expand(np.arange(len(windows))), 0).astype(np.uint16)
    tables = (window[slot], terms.take(slot, axis=1), _BURST * molecules.unit)
    observed = np.empty((len(state), len(windows)), np.float32)
    order = np.argsort(state, kind="stable")  # keeps one state's table in the processor's cache
    cells = (molecules.rows, depth, state, molecules.expression.counts)
    in_blocks(lambda a, b: _add_genes(order[a:b], *cells, *tables, observed), len(order), 256)

    sums = sum_by_group(observed, state, states) + 1e-3
    shares = (sums / sums.sum(axis=1, keepdims=True)).astype(np.float32)
    _remove_programmes(observed, state, shares, points, grid)
    _make_poisson(observed, state, shares)
    sums = sum_by_group(observed, state, states) + 1e-3
    ratios = np.exp(log_ratios - np.median(log_ratios, axis=1, keepdims=True))
    expected = (sums / sums.sum(axis=1, keepdims=True) / ratios).astype(np.float32)
    return WindowCounts(windows, observed, observed.sum(axis=1), state, expected, grid)


def _remove_programmes(
    observed: Floats, state: Ints, shares: Floats, points: Floats, grid: Grid
) -> None:
    """Divide out what a cell's place within its state predicts: ribosomes, the cycle, interferon.

    Each principal component's effect is fitted in every window. Where it stands out along a
    chromosome it is a subclone's, and stays. One that does so in many places stays whole: its
    fainter segments would be missed, and a clone would then differ from state to state.
    """
    depth, some = observed.sum(axis=1), slice(_CELLS_FOR_PROGRAMMES)
    weight = np.minimum(depth, np.median(depth))
    centres = sum_by_group(points, state, len(shares), weight) / np.bincount(state, weight)[:, None]
    scores = (points - centres[state])[:, : len(points) // _CELLS_PER_PROGRAMME].astype(np.float32)
    if not scores.size:
        return
    # Uncorrelated scores, so that each one's effect can be judged by itself.
    sizes, axes = np.linalg.eigh((scores[some].T * weight[some]) @ scores[some])
    scores = scores @ (axes / np.sqrt(sizes.clip(0) + 1e-6 * sizes[-1] + 1e-9))
    expected = shares[state[some]] * weight[some, None]
    excess = observed[some] * (weight / depth.clip(1e-9))[some, None] - expected
    information = scores[some].T ** 2 @ expected + 1e-9
    effects = scores[some].T @ excess / information
    for effect, precision in zip(effects, information, strict=True):
        if (slopes := LogRatios.of(effect, 1 / precision, grid)).is_autocorrelated:
            effect[:] = 0
        else:
            effect -= contiguous_part(slopes)
            # Most components are noise, and so is most of their effect.
            effect *= max(0, 1 - 1 / np.mean(effect**2 * precision))

    def divide(start: int, stop: int) -> None:
        observed[start:stop] /= np.clip(1 + scores[start:stop] @ effects, 0.5, 3)

    in_blocks(divide, len(observed), 1024)


def _make_poisson(observed: Floats, state: Ints, shares: Floats) -> None:
    """Divide out each cell's and each window's dispersion, as steps between neighbours show it."""

    def steps(start: int, stop: int) -> tuple[Floats, Floats]:
        block = observed[start:stop]
        expected = shares[state[start:stop]] * block.sum(axis=1, keepdims=True) + 1e-6
        left, right = expected[:, :-1], expected[:, 1:]
        squares = (block[:, 1:] * left - block[:, :-1] * right) ** 2
        squares /= left * right * (left + right)
        cells = (squares.sum(axis=1) + 10) / (squares.shape[1] + 10)
        return cells, (squares / cells[:, None]).sum(axis=0)

    by_cell, by_step = zip(*in_blocks(steps, len(observed), 512), strict=True)
    # A small state's cells lie close to their own mean, so they are given no more than Poisson.
    observed /= np.maximum(np.concatenate(by_cell), 0.8)[:, None]
    step = np.pad((np.sum(by_step, axis=0) + 50) / (len(observed) + 50), 1, constant_values=np.inf)
    # A noisy window spoils both of its steps, and a breakpoint only one.
    observed /= np.clip(2 * np.minimum(step[1:], step[:-1]) - 1, 1, 100).astype(np.float32)


@kernel
def _add_genes(
    cells: Ints,
    rows: Ints,
    depth: Floats,
    state: Ints,
    counts: Counts,
    window: Ints,
    terms: Floats,
    burst: float,
    observed: Floats,
) -> None:
    first_run, values, first_entry, genes, width = counts
    # Neighbouring entries often share a window; taking turns between rows keeps the adds apart.
    sums = np.empty((8, observed.shape[1]), np.float32)
    amounts, places = np.zeros(width + 8, np.float32), np.zeros(width + 8, np.uint16)
    for cell in cells:
        own, floor, scale = terms[state[cell]], np.float32(burst), np.float32(depth[cell])
        shown = np.uint64(0)
        for run in range(first_run[rows[cell]], first_run[rows[cell] + 1]):
            count = values[run]
            for entry in range(first_entry[run], first_entry[run + 1]):
                gene = genes[entry]
                amounts[shown] = own[gene, 0] * min(count, floor + scale * own[gene, 1])
                places[shown] = window[gene]
                shown += np.uint64(1)
        sums[:], amounts[np.int64(shown) :][:8] = 0, 0
        for first in range(0, np.int64(shown), 8):
            for turn, place in enumerate(next_eight(places, first)):
                sums[turn, place] += amounts[np.uint64(first + turn)]
        total = observed[cell]
        total[:] = 0
        for turn in range(8):
            for at in range(len(total)):
                total[at] += sums[turn, at]
