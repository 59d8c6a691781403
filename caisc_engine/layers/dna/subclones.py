"""Subclones: cells that are alike enough to lend each other reads, and their pseudobulks.

A clone is only where the search starts: it may be too coarse or plain wrong. It is halved for as
long as its first principal component rises above the Marchenko-Pastur edge, and a cell unlike the
rest of its subclone is left on its own.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from caisc_engine.copy_number.segments import Segments, segment
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.components import principal_axes
from caisc_engine.genome.windows import sum_spans
from caisc_engine.layers.dna.cells import CellFits
from caisc_engine.layers.dna.noise import level_variance, pseudobulk_dispersion
from caisc_engine.layers.dna.ploidy import SAME_PLOIDY
from caisc_engine.layers.dna.states import DENSE_STATES

# Conventional. The last is a cell's weight over the median cell's.
WINDOWS, _HIGHEST_RATIO, _MOST_WEIGHT = 250, 3.0, 2.0
# Derived: two halves must differ by this ratio somewhere; less is not a copy, even in a tetraploid.
_SMALLEST_DIFFERENCE = 0.15
# Tuned: they must do so in this share of the windows, since a cell's prior allows for a few.
_MANY_DIFFERENCES = 0.08
# Tuned: the part of a cell's systematic error that other cells share.
_SHARED_ERROR = 0.6
# Derived: a cell this far from its subclone's median ratio differs by more than a copy.
_FAR_RATIO = 0.75
# Conventional: the share of cells on either side that must span two copies, and the steps of EM.
_TAILS, _EM_STEPS = 0.15, 20


@dataclass(frozen=True)
class Pseudobulk:
    """A subclone's reads together, as one row of segments."""

    segments: Segments
    error: Floats
    """(segments,) the standard error of each level."""
    spread: Floats
    """(segments,) how far single cells' true levels lie from it, as a standard deviation."""
    ratio: Floats
    """(cells, segments) each cell's own level."""
    variance: Floats
    """(cells, segments)"""

    @classmethod
    def of(cls, fits: CellFits, rows: Ints) -> Self:
        expected, phi, damage = fits.expected, fits.dispersion[rows], fits.damage[rows]
        counts, exposure = expected.totals(rows)[:, None]
        of_cells = np.average(phi, weights=expected.depth[rows], keepdims=True)
        dispersion = pseudobulk_dispersion(counts, exposure, of_cells)
        delta = np.hypot(_SHARED_ERROR * fits.systematic, np.linalg.norm(damage) / len(rows))
        segments = segment(counts, exposure, expected.boundaries, dispersion, delta)

        def in_segments(some: Ints) -> Floats:
            return np.stack([sum_spans(x, segments.edges) for x in expected.reads(some)])

        y, e = np.concatenate(expected.in_blocks(in_segments, rows), axis=1)
        own_error = np.hypot(fits.systematic, damage[:, None])
        noise = level_variance(segments.level, e, phi[:, None], own_error)
        ratio = np.where(e > 0, y / np.maximum(e, 1e-9), np.nan_to_num(segments.level))
        # One cell's amplification must not become a gain in all the others.
        distance = np.abs(ratio - np.quantile(ratio, 0.5, axis=0, method="lower"))
        kept = (e > 0) & (distance < np.maximum(_FAR_RATIO, 4 * np.sqrt(noise)))
        y, e = (each.sum(axis=0, where=kept, dtype=float) for each in (y, e))
        segments = replace(segments, counts=y, exposure=e)
        level = np.nan_to_num(segments.level)
        excess = ((ratio - level) ** 2 - noise).sum(axis=0, where=kept) / np.maximum(kept.sum(0), 1)
        error = np.sqrt(level_variance(level, e, dispersion, delta))
        return cls(segments, error, np.sqrt(np.maximum(excess, 0)), ratio, noise)

    def expected_copies(self, ploidy: Floats) -> Floats:
        """(cells, segments) for cells of these ploidies, as near to whole as the error allows."""
        level, typical = np.nan_to_num(self.segments.level), np.median(ploidy)
        # The scale is refitted to the segments that are nearly whole numbers.
        whole = np.round(level * typical)
        weight = (np.abs(level * typical - whole) < 0.25) * self.segments.exposure / (1 + level**2)
        refitted = (weight @ whole + typical) / (weight @ level + 1)
        scale = np.where(np.abs(np.log(ploidy / refitted)) < SAME_PLOIDY, refitted, ploidy)[:, None]
        copies, slack = scale * level, 2 * scale * self.error
        copies -= np.clip(copies - np.round(copies), -slack, slack)

        # The mean of cells with two copies and with four is a number that none of them has.
        own, variance = scale * self.ratio, scale**2 * self.variance
        low, high = np.quantile(own, [_TAILS, 1 - _TAILS], axis=0)
        least = np.maximum(1.5, 3 * np.sqrt(np.median(variance, axis=0)))
        if (mixed := (high - low > least) & (high < DENSE_STATES)).any():
            copies[:, mixed] = _mixture_modes(own[:, mixed], variance[:, mixed])
        return np.asarray(copies)


def _mixture_modes(copies: Floats, variance: Floats) -> Floats:
    """(cells, segments) the likeliest whole numbers, with each one's share of cells found by EM."""
    numbers = np.arange(DENSE_STATES + 1)
    likelihood = np.exp(
        -np.minimum((copies[..., None] - numbers) ** 2 / variance[..., None], 99) / 2
    )
    posterior = likelihood
    for _ in range(_EM_STEPS):
        posterior = likelihood * (posterior / posterior.sum(axis=2, keepdims=True)).mean(axis=0)
    return np.where(copies > DENSE_STATES, np.round(copies), posterior.argmax(axis=2))


def find_subclones(ratio: Floats, variance: Floats, clone: Ints, seed: int) -> list[Ints]:
    """The members of each subclone; some have one cell.

    `ratio` and its `variance` at a ratio of 1 are (cells, windows), and `clone` is (cells,).
    """
    ratio = np.minimum(ratio, _HIGHEST_RATIO)
    found, waiting = [], [np.flatnonzero(clone == each) for each in np.unique(clone)]
    while waiting:
        members = waiting.pop()
        # One clean cell among noisy ones must not outweigh them all.
        own = np.maximum(
            variance[members], np.median(variance[members].mean(axis=1)) / _MOST_WEIGHT
        )
        mean = np.average(ratio[members], axis=0, weights=1 / own)
        residual, noise = ratio[members] - mean, own * np.maximum(mean, 0.25) * np.maximum(mean, 1)
        apart = _half(residual, noise, seed)
        if not apart.any():
            apart = _outliers(residual, noise, mean)
        if apart.all():
            found += list(members[:, None])
        elif apart.any():
            waiting += [members[apart], members[~apart]]
        else:
            found.append(members)
    return found


def _half(residual: Floats, noise: Floats, seed: int) -> Bools:
    """(cells,) one side of the first principal component, if it rises above noise; else none."""
    cells, windows = residual.shape
    side = np.zeros(cells, bool)
    if cells < 4:
        return side
    scores = (residual / np.sqrt(noise)).astype(np.float32)
    # Equal lengths keep one odd cell from making a component by itself.
    scores /= np.sqrt(np.mean(scores**2, axis=1, keepdims=True)) + 1e-9
    sizes, axes = principal_axes(scores, 2, np.random.default_rng(seed))
    if sizes[0] < 1.1 * (np.sqrt(cells) + np.sqrt(windows)) ** 2:
        return side
    # The cut that leaves the least variance on its two sides.
    position, below = scores @ axes[:, 0], np.arange(1, cells)
    order = np.argsort(position)
    sums = np.cumsum(position[order] - position.mean())[:-1]
    side[order[: np.argmax(sums**2 / (below * below[::-1])) + 1]] = True
    halves = [(residual[each], 1 / noise[each]) for each in (side, ~side)]
    first, second = (np.average(values, axis=0, weights=weights) for values, weights in halves)
    error = np.sqrt(sum(1 / weights.sum(axis=0) for _, weights in halves))
    differs = np.abs(first - second) > np.maximum(_SMALLEST_DIFFERENCE, 3 * error)
    return side & (differs.mean() > _MANY_DIFFERENCES)


def _outliers(residual: Floats, noise: Floats, mean: Floats) -> Bools:
    """(cells,) those that differ from the others by much of what sets them all apart from flat."""
    cells = len(residual)
    if cells == 1:
        return np.zeros(1, bool)
    # The mean includes the cell itself, which hides part of the difference among few cells.
    squares = (residual * cells / (cells - 1)) ** 2
    excess = np.average(squares - 1.5 * noise * cells / (cells - 1), axis=1, weights=1 / noise)
    return np.asarray(excess > 0.4 * mean.var() + 0.01)
