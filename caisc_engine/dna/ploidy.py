"""Ploidy: the scale that puts a profile's levels nearest to whole numbers.

Any multiple of a good scale is good too. The lowest that fits wins, through the prior, so a flat
genome is diploid, and a doubled one shows only by events that came after the doubling.
"""

import numpy as np

from caisc_engine.arrays import Floats, Ints
from caisc_engine.kernels import kernel

GRID = np.geomspace(1.0, 8.0, 140)
# Two ploidies closer than this, in log units, are the same answer.
SAME_PLOIDY = float(np.log(1.15))
# Tumours below 1.2 are all but unknown, and each doubling above 2 is some 15 times rarer.
LOG_PRIOR = np.interp(np.log(GRID), np.log([1, 1.2, 1.5, 2, 8]), [-12, -1.5, -0.5, 0, -5.5])

# Even a long segment may lie between whole numbers; a short one often is an artefact.
_STRAY_LONG, _STRAY_SHORT, _SHORT_SHARE = 0.01, 0.5, 0.002
_STATES = 16
# How many segments' worth of belief the states' frequencies start from.
_PRIOR_SEGMENTS = 2.0
# How far a measured ploidy may be moved to meet the reads, in log units.
_MEASUREMENT_ERROR, _LARGEST_CORRECTION = 0.05, 0.12


def log_likelihoods(level: Floats, variance: Floats, share: Floats, offsets: Ints) -> Floats:
    """(rows, grid) how well each ploidy of `GRID` explains each row's segments; the best is 0.

    The arrays have one value per segment, `share` being its part of the genome, and `offsets`
    says where each row's start. A segment with no share is left out.
    """
    stray = _STRAY_LONG + _STRAY_SHORT * np.exp(-share / _SHORT_SHARE)
    # Higher levels are too noisy to tell, and lower ones are 0 at any ploidy.
    stray[(share == 0) | ~(level > 0.12) | (level > 3)] = 1
    scores = _score(level, np.sqrt(variance), stray, offsets, GRID)
    return scores - scores.max(axis=1, keepdims=True)


def posterior(own: Floats, pool: Floats | None) -> Floats:
    """(cells, grid) log posteriors from cells' own log-likelihoods and their pool's.

    A cell takes its pool's ploidy, give or take its private events, unless it clearly disagrees.
    """
    if pool is None:
        return own + LOG_PRIOR
    shared = pool + own.mean(axis=0) + LOG_PRIOR
    gaps = np.log(GRID[:, None] / GRID)
    near = (np.exp(shared - shared.max()) * np.exp(-0.5 * (gaps / 0.025) ** 2)).sum(axis=1)
    return own + np.log(near / near.max() + 1e-3 * np.exp(LOG_PRIOR))


def choose(scores: Floats, measured: Floats) -> Floats:
    """(3, cells) the best ploidy, the runner-up, and the log odds between them.

    Where `measured` is not NaN, the best is sought only close to it.
    """
    offset = np.log(GRID / measured[:, None])
    tethered = np.where(
        np.abs(offset) < _LARGEST_CORRECTION,
        scores - 0.5 * (offset / _MEASUREMENT_ERROR) ** 2,
        -np.inf,
    )
    on_grid = np.isfinite(tethered).any(axis=1)
    best = np.where(on_grid, tethered.argmax(axis=1), scores.argmax(axis=1))
    ploidy = np.where(on_grid | np.isnan(measured), GRID[best], measured)
    rivals = np.where(np.abs(np.log(GRID / ploidy[:, None])) > SAME_PLOIDY, scores, -np.inf)
    margin = scores[np.arange(len(best)), best] - rivals.max(axis=1)
    return np.stack([ploidy, GRID[rivals.argmax(axis=1)], margin])


@kernel
def _score(level: Floats, error: Floats, stray: Floats, offsets: Ints, grid: Floats) -> Floats:
    """Each segment is a whole number plus noise, or a stray.

    How common each number is comes from the other segments, so that levels which recur cost
    nothing extra, while a fine scale that gives every level a number of its own gains nothing.
    """
    scores = np.zeros((len(offsets) - 1, len(grid)))
    most = np.diff(offsets).max()
    below, density, vote = np.empty(most, np.int64), np.empty((most, 2)), np.empty((most, 2))
    for row in range(len(scores)):
        kept = offsets[row] + np.flatnonzero(stray[offsets[row] : offsets[row + 1]] < 1)
        for g, ploidy in enumerate(grid):
            votes, voters = np.zeros(_STATES * 2), 0.0
            for j, s in enumerate(kept):
                below[j] = int(level[s] * ploidy)
                for side in range(2):
                    z = ((below[j] + side) / ploidy - level[s]) / error[s]
                    fits = z * z < 40 and below[j] + side > 0
                    density[j, side] = np.exp(-0.5 * z * z) * 0.4 / error[s] if fits else 0.0
                weight = (1 - stray[s]) / (density[j, 0] + density[j, 1] + stray[s])
                for side in range(2):
                    vote[j, side] = density[j, side] * weight
                    votes[below[j] + side] += vote[j, side]
                voters += 1 - stray[s]
            product = 1.0
            for j, s in enumerate(kept):
                # Before any vote, levels are spread evenly over a range of 2.
                mixture = 0.0
                for side in range(2):
                    others = votes[below[j] + side] - vote[j, side]
                    mixture += (others + _PRIOR_SEGMENTS * 0.5 / ploidy) * density[j, side]
                mixture /= voters - (1 - stray[s]) + _PRIOR_SEGMENTS
                product *= (1 - stray[s]) * mixture + stray[s] * 0.5
                if j % 32 == 31:
                    scores[row, g] += np.log(product)
                    product = 1.0
            scores[row, g] += np.log(product)
    return scores
