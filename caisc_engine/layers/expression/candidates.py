"""Where to try a split of some cells: along the runs of windows that covary most among them.

A subclone makes all windows of its events move together from cell to cell, and noise does not.
Each run's sum divides the cells roughly, and EM for two clones sharpens that.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.special import expit

from caisc_engine.copy_number.log_ratios import (
    Segmentation,
    between,
)
from caisc_engine.copy_number.window_counts import WindowCounts
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.kernels import kernel
from caisc_engine.layers.expression.splits import state_prior

# Tuned: how many chromosomes' best runs are tried as splits, and the z that a run needs.
_RUNS, _RUN_Z = 4, 3.0
_SHARPENING_STEPS = 8
# Tuned: how many cells' worth of belief a state's share of a side starts from.
_STATE_PRIOR = 16.0


def candidate_splits(counts: WindowCounts) -> Iterator[Ints]:
    """Along the runs of windows that covary most."""
    windows, depth = counts.windows, counts.depth + 1e-3
    total = counts.total()
    observed, expected = total + 0.5
    residuals = counts.residuals(observed / expected, 3)
    shares = observed / observed.sum()
    residuals -= residuals.mean(axis=0)
    response = np.sqrt(shares, dtype=np.float32)
    runs, position = [], np.arange(len(windows))
    for first, stop in pairwise(counts.grid.boundaries.tolist()):
        z, start, end = best_run(residuals[:, first:stop], response[first:stop])
        inside = (first + start <= position) & (position < first + end)
        runs.append((z, response * inside / np.sqrt(shares[inside].sum())))
    directions = [run for z, run in sorted(runs, key=lambda x: -x[0])[:_RUNS] if z > _RUN_Z]
    scores = residuals @ np.array(directions, np.float32).reshape(-1, len(windows)).T
    if len(directions) > 1:
        # Several runs that covary are one split, which their sum shows best.
        axis = np.linalg.eigh(scores.T @ scores)[1][:, -1]
        scores = np.column_stack([scores @ axis, scores])
    tried: list[Ints] = []
    for score in scores.T:
        halves = _sharpen(counts, total, _two_groups(score, depth), tried)
        if halves is not None:
            tried.append(halves)
            yield halves


def _sharpen(counts: WindowCounts, total: Floats, share: Floats, tried: list[Ints]) -> Ints | None:
    """EM for two clones from each cell's `share` in the second; None if it finds nothing new."""
    state = counts.state
    for _ in range(_SHARPENING_STEPS):
        # The smaller side is summed, since the difference of two large sums would be rough.
        is_smaller = share.mean() < 0.5
        (few,) = counts.weighted_pseudobulks((share if is_smaller else 1 - share)[:, None])
        sums = np.stack([total - few, few] if is_smaller else [few, total - few]).clip(0)
        contrast = Segmentation.of(between(sums[1], sums[0], counts.grid))
        if not contrast.levels.any():
            return None
        factor, (observed, expected) = np.exp(contrast.profile), (sums + 0.5).swapaxes(0, 1)
        first = observed.sum(axis=0) / (expected[0] + expected[1] * factor)
        odds = counts.log_likelihoods(np.stack([first, first * factor]))[:, 1]
        prior = state_prior(share[:, None], state, share.mean(), _STATE_PRIOR)[:, 0]
        before, share = share, expit(odds + prior)
        halves = (share > 0.5) * 1
        smaller = min(halves.sum(), len(halves) - halves.sum())
        if any(min(np.sum(halves != x), np.sum(halves == x)) <= 0.1 * smaller for x in tried):
            return None
        if np.abs(share - before).sum() < 0.02 * smaller + 0.2:
            break
    return halves if smaller else None


def best_run(values: Floats, weight: Floats) -> tuple[float, int, int]:
    """The run of weighted (cells, windows) in which windows covary most: its z and its ends."""
    return _best_run((values.T @ values) * np.outer(weight, weight).astype(np.float64), len(values))


@kernel
def _best_run(products: Floats, cells: int) -> tuple[float, int, int]:
    """A run has three windows or more. Its z is from the sum over all pairs of them."""
    best, windows = (0.0, 0, 1), len(products)
    sums, variances = np.zeros(windows), np.zeros(windows)  # of the runs that end at each
    for first in range(windows - 1, -1, -1):
        added = added_variance = 0.0
        for last in range(first + 1, windows):
            added += products[first, last]
            added_variance += products[first, first] * products[last, last] / cells
            sums[last] += added
            variances[last] += added_variance
            z = sums[last] / np.sqrt(variances[last] + 1e-30)
            if last > first + 1 and z > best[0]:
                best = (z, first, last + 1)
    return best


def _two_groups(z: Floats, precision: Floats) -> Floats:
    """Posteriors of the best two-part mixture for z = sqrt(precision) level + unit noise."""
    root = np.sqrt(precision / np.median(precision[precision > 1e-2]), dtype=np.float32)
    amount = z / root
    high = (amount > np.quantile(z, [0.05, 0.5, 0.95])[:, None]).astype(np.float32)
    for _ in range(10):
        sides = np.stack([1 - high, high]) + 1e-9
        levels = (sides @ (root * z) / (sides @ root**2))[..., None]
        fits = sides.mean(axis=2, keepdims=True) * np.exp(-((z - levels * root) ** 2) / 2) + 1e-30
        high = fits[1] / fits.sum(axis=0)
    return high[np.log(fits.sum(axis=0)).sum(axis=1, dtype=float).argmax()]
