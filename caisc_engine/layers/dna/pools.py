"""Pools of cells that are alike enough to lend each other reads.

A clone is only where the search starts: it may be too coarse or plain wrong. It is split for as
long as its cells fall into groups, and a cell unlike the rest of its pool is left on its own.
"""

from dataclasses import dataclass, replace

import numpy as np

from caisc_engine.copy_number.segments import Segments, level_dispersion, segment
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.layers.dna.fits import CellFits
from caisc_engine.layers.dna.quality import wave_dispersion

WINDOWS = 250
_HIGHEST_RATIO = 3.0
# Two groups must differ by this ratio somewhere: less is not a copy, even in a tetraploid.
_SMALLEST_DIFFERENCE = 0.15
_MANY_DIFFERENCES = 0.08
_AMPLE_CELLS = 8
_AMPLE_PRECISION = 0.03**-2
_POWER_ITERATIONS = 12
# The part of a cell's drift that pooling does not average away.
_SHARED_DRIFT = 0.6
# A cell this far from its pool's median ratio differs by more than a copy.
_FAR_RATIO = 0.75


@dataclass(frozen=True)
class Profile:
    """A pool's reads together, as one row of segments."""

    segments: Segments
    error: Floats
    """(segments,) the standard error of each level."""
    spread: Floats
    """(segments,) how far single cells' true levels lie from it, as a standard deviation."""


def find_pools(ratio: Floats, variance: Floats, rows: Ints, clone: Ints, seed: int) -> list[Ints]:
    """Divide `rows` into pools, some of one cell.

    `ratio` and its `variance` at a ratio of 1 are (rows, windows), and `clone` is (rows,).
    """
    ratio = np.minimum(ratio, _HIGHEST_RATIO)
    pools, waiting = [], [np.flatnonzero(clone == each) for each in np.unique(clone)]
    while waiting:
        members = waiting.pop()
        residual, noise, mean = _residuals(ratio[members], variance[members])
        apart = _split(residual, noise, seed)
        if not apart.any():
            apart = _strays(residual, noise, mean)
        if apart.all():
            pools += list(members[:, None])
        elif apart.any():
            waiting += [members[apart], members[~apart]]
        else:
            pools.append(members)
    return [rows[members] for members in pools]


def pooled_profile(fits: CellFits, rows: Ints) -> Profile:
    counts, exposure = fits.expected.totals(rows)[:, None]
    cell_dispersion = np.average(fits.dispersion[rows], weights=fits.expected.depth[rows])
    dispersion = np.maximum(wave_dispersion(counts, exposure), cell_dispersion)
    drift = _SHARED_DRIFT * fits.drift
    segments = segment(counts, exposure, fits.expected.boundaries, dispersion, drift)

    def in_segments(block: Ints) -> Floats:
        return np.stack([np.add.reduceat(a, segments.start, 1) for a in fits.expected.reads(block)])

    y, e = np.concatenate(fits.expected.in_blocks(in_segments, rows), axis=1)
    noise = level_variance(segments.level, e, fits.dispersion[rows, None], fits.drift)
    ratio = np.where(e > 0, y / np.maximum(e, 1e-9), np.nan_to_num(segments.level))
    # One cell's amplification must not become a gain in all the others.
    distance = np.abs(ratio - np.quantile(ratio, 0.5, axis=0, method="lower"))
    kept = (e > 0) & (distance < np.maximum(_FAR_RATIO, 4 * np.sqrt(noise)))
    y, e = (each.sum(axis=0, where=kept, dtype=float) for each in (y, e))
    segments = replace(segments, counts=y, exposure=e)
    level = np.nan_to_num(segments.level)
    excess = ((ratio - level) ** 2 - noise).sum(axis=0, where=kept) / np.maximum(kept.sum(0), 1)
    error = np.sqrt(level_variance(level, e, dispersion, drift))
    return Profile(segments, error, np.sqrt(np.maximum(excess, 0)))


def level_variance(level: Floats, exposure: Floats, dispersion: Floats, drift: float) -> Floats:
    """The variance of a segment's measured level."""
    floored = np.fmax(level, 0.25)
    sampling = level_dispersion(level, dispersion) * floored / np.maximum(exposure, 1e-9)
    return sampling + (drift * np.maximum(floored, 1)) ** 2


def _residuals(ratio: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """Each cell's difference from the pool's mean, the variance of that, and the mean."""
    mean = np.average(ratio, axis=0, weights=1 / variance)
    return ratio - mean, variance * np.maximum(mean, 0.25) * np.maximum(mean, 1), mean


def _split(residual: Floats, noise: Floats, seed: int) -> Bools:
    """(cells,) one side of the first principal component, if it rises above noise; else none."""
    cells, windows = residual.shape
    no_split = np.zeros(cells, bool)
    if cells < 4:
        return no_split
    scores = residual / np.sqrt(noise)
    # Equal lengths keep one odd cell from making a component by itself.
    scores /= np.sqrt(np.mean(scores**2, axis=1, keepdims=True)) + 1e-9
    direction: Floats = np.random.default_rng(seed).standard_normal(int(windows), np.float32)
    for _ in range(_POWER_ITERATIONS):
        direction = (scores @ direction) @ scores
        direction /= np.linalg.norm(direction) + 1e-9
    position = scores @ direction
    if position @ position < 1.1 * (np.sqrt(cells) + np.sqrt(windows)) ** 2:
        return no_split
    side = _two_means(position)
    groups = [(residual[each], 1 / noise[each]) for each in (side, ~side)]
    first, second = (np.average(values, axis=0, weights=weights) for values, weights in groups)
    error = np.sqrt(sum(1 / weights.sum(axis=0) for _, weights in groups))
    differs = np.abs(first - second) > np.maximum(_SMALLEST_DIFFERENCE, 3 * error)
    # A pool's prior allows for a few differences, so those are not worth a shallow pool.
    deep = all(
        weights.mean(axis=1).sum() > _AMPLE_PRECISION and len(weights) >= _AMPLE_CELLS
        for _, weights in groups
    )
    return side if differs.mean() > (0 if deep else _MANY_DIFFERENCES) else no_split


def _two_means(values: Floats) -> Bools:
    """The cut of a line of values that leaves the least variance on its two sides."""
    order = np.argsort(values)
    below = np.arange(1, len(values))
    sums = np.cumsum(values[order] - values.mean())[:-1]
    side = np.zeros(len(values), bool)
    side[order[: np.argmax(sums**2 / (below * below[::-1])) + 1]] = True
    return side


def _strays(residual: Floats, noise: Floats, mean: Floats) -> Bools:
    """(cells,) those that differ from the others by much of what sets the pool apart from flat."""
    cells = len(residual)
    if cells == 1:
        return np.zeros(1, bool)
    # The mean includes the cell itself, which hides part of the difference in a small pool.
    squares = (residual * cells / (cells - 1)) ** 2
    excess = np.average(squares - 1.5 * noise * cells / (cells - 1), axis=1, weights=1 / noise)
    return excess > 0.4 * mean.var() + 0.01
