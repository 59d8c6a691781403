"""Divide clones that hold more than one population, as when k is too small.

The groups serve only to tell tumour from normal cells. An idle split costs little but depth.
"""

import heapq

import numpy as np

from caisc_engine.core.arrays import Bools, Floats, Ints

FEWEST_CELLS = 6

_WINDOWS_PER_BLOCK = 4
_MOST_SPLITS = 12
# The best cut of one normal distribution leaves its sides 2.65 standard deviations apart.
_SEPARATION = 3.0
_ABOVE_NOISE, _FAR_ABOVE_NOISE = 1.5, 2.0
_AMPLE_CELLS = 20


def split_mixed(levels: Floats, clone: Ints) -> Ints:
    """(cells,) groups from 0, each within one clone; -1 where the clone is 0."""
    starts = np.arange(0, levels.shape[1], _WINDOWS_PER_BLOCK)
    coarse = np.sqrt(np.add.reduceat(levels, starts, axis=1))
    group = np.full(len(clone), -1)
    waiting: list[tuple[float, int, Ints]] = []

    def add(members: Ints, number: int) -> None:
        group[members] = number
        if cut := _best_cut(coarse[members].astype(float)):
            heapq.heappush(waiting, (-cut[0], number, members[cut[1]]))

    clones = np.unique(clone[clone > 0])
    for number, each in enumerate(clones):
        add(np.flatnonzero(clone == each), number)
    for fresh in range(len(clones), len(clones) + _MOST_SPLITS):
        if waiting:
            _, number, leaving = heapq.heappop(waiting)
            add(leaving, fresh)
            add(np.flatnonzero(group == number), number)
    return group


def _best_cut(values: Floats) -> tuple[float, Bools] | None:
    """The strength of the first principal component and one side of it, if it has two sides."""
    cells, blocks = values.shape
    if cells < 2 * FEWEST_CELLS or blocks < 2:
        return None
    values -= values.mean(axis=0)
    # Equal lengths keep a few noisy cells from making a component by themselves.
    unit = values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-9)
    strengths, directions = np.linalg.eigh(unit.T @ unit)
    strength = strengths[-1] / ((np.sqrt(cells) + np.sqrt(blocks)) ** 2 / blocks)
    if strength < _ABOVE_NOISE:
        return None
    direction = directions[:, -1]
    position = values @ direction * np.sign(direction[np.abs(direction).argmax()])
    ordered, below = np.sort(position), np.arange(1, cells)
    gain = np.cumsum(ordered)[:-1] ** 2 / (below * below[::-1])
    gain[: FEWEST_CELLS - 1] = gain[cells - FEWEST_CELLS :] = 0
    side = position > ordered[gain.argmax()]
    if not side.any():
        return None
    within = (position[side].var() + position[~side].var()) / 2
    apart = position[side].mean() - position[~side].mean() > _SEPARATION * np.sqrt(within)
    # Several populations along one line need not show two clear sides.
    ample = strength > _FAR_ABOVE_NOISE and min(side.sum(), (~side).sum()) >= _AMPLE_CELLS
    return (round(strength, 6), side) if apart or ample else None
