"""Whole copy numbers for a block of cells: the likeliest path, with their pool's as the prior.

A path may change state only where the cell's own fit or the pool's has a step. Following the pool
is free. Leaving it costs about what an event must gain to be believed in a cell on its own, so an
event that the cell's reads support is kept.
"""

from dataclasses import dataclass

import numpy as np

from caisc_engine.arrays import Bools, Floats, Ints
from caisc_engine.dna.fits import CELL_DRIFT
from caisc_engine.kernels import kernel
from caisc_engine.segmentation.segments import Segments, level_dispersion, place_steps

# Stray reads give a homozygous deletion about this many copies.
BACKGROUND = 0.05
# Every number up to this is a state; higher states are sparser, and are rounded afterwards.
_DENSE_STATES = 12
_MOST_COPIES = 30_000
# What is assumed before a cell's own breakpoints are counted.
_PRIVATE_BREAKPOINTS = 8.0
_FEWEST_PRIVATE_BREAKPOINTS = 2.0


@dataclass(frozen=True)
class Template:
    """What a cell's pool says about each of the cell's intervals."""

    copies: Floats
    """(intervals,) a fraction between two numbers is the share of cells at the higher one."""
    opens: Bools
    """(intervals,) true where a segment of the pool starts."""


def decode(
    intervals: Segments, template: Template, boundaries: Ints, ploidy: Floats, dispersion: Floats
) -> tuple[Ints, Floats]:
    """(intervals,) copy numbers, and (rows,) ploidies refitted to them."""
    row, offsets, level = intervals.row, intervals.row_offsets(), np.nan_to_num(intervals.level)
    opens_chain = intervals.opens_chain(boundaries)
    # Noise is taken halfway between the two levels that are being told apart.
    between = (level + template.copies / ploidy[row]) / 2
    noise = level_dispersion(between, dispersion[row])
    noise += CELL_DRIFT**2 * intervals.exposure * np.maximum(between, 1)
    states = _states(np.max(np.maximum(level * ploidy[row], template.copies)))
    private = np.full(len(ploidy), _PRIVATE_BREAKPOINTS)
    departures = np.full(len(ploidy), 0.03)
    for _ in range(2):
        copies = _best_paths(
            intervals.counts / noise,
            intervals.exposure / ploidy[row] / noise,
            template.copies,
            template.opens,
            opens_chain,
            offsets,
            states,
            np.log(intervals.shape[1] / private + 1),
            -np.log(departures),
        )
        ploidy = _refit_ploidy(intervals, copies, ploidy, noise)
        steps = (copies != np.roll(copies, 1)) & ~template.opens
        private = _FEWEST_PRIVATE_BREAKPOINTS + np.bincount(row, steps)
        departed = template.opens & (np.abs(copies - template.copies) >= 1)
        departures = (np.bincount(row, departed) + 0.3) / (np.bincount(row, template.opens) + 10)
    return copies, ploidy


def final_segments(
    intervals: Segments,
    copies: Ints,
    fixed: Bools,
    boundaries: Ints,
    reads: tuple[Floats, Floats],
    ploidy: Floats,
    dispersion: Floats,
) -> tuple[Segments, Ints]:
    """Runs of one copy number, and those numbers. Steps that are not `fixed` are placed anew."""
    changes = (copies != np.roll(copies, 1)) | intervals.opens_chain(boundaries)
    segments, copies = intervals.joined(changes), copies[changes]
    scale = ploidy[segments.row]
    measured = np.clip(np.nan_to_num(segments.level) * scale, _DENSE_STATES, _MOST_COPIES)
    copies = np.where(copies > _DENSE_STATES, np.round(measured), copies).astype(np.int16)
    level = np.maximum(copies, BACKGROUND) / scale
    return place_steps(segments, level, ~fixed[changes], *reads, dispersion), copies


def _states(highest: float) -> Ints:
    sparse = np.round(_DENSE_STATES * 1.2 ** np.arange(1, 44))
    states = np.append(np.arange(_DENSE_STATES + 1), sparse).astype(np.int64)
    return states[: np.searchsorted(states, highest) + 2]


def _refit_ploidy(intervals: Segments, copies: Ints, ploidy: Floats, noise: Floats) -> Floats:
    weight = ((copies > 0) & (copies <= _DENSE_STATES)) / noise
    # A few reads at the old scale settle a row that has no such interval.
    expected = np.bincount(intervals.row, weight * intervals.exposure * copies) + ploidy
    return expected / (np.bincount(intervals.row, weight * intervals.counts) + 1)


@kernel
def _best_paths(
    counts: Floats,
    exposure: Floats,
    template: Floats,
    opens_segment: Bools,
    opens_chain: Bools,
    offsets: Ints,
    states: Ints,
    step_cost: Floats,
    departure_cost: Floats,
) -> Ints:
    """Viterbi's algorithm on each row. `exposure` is per copy, and costs are log odds."""
    size = len(states)
    mean = np.maximum(states, BACKGROUND)
    log_mean = np.log(mean)
    path = np.empty(len(counts), np.int64)
    came_from = np.empty((np.diff(offsets).max(), size), np.int64)
    cost, before = np.zeros(size), np.zeros(size)
    for row in range(len(offsets) - 1):
        usual = 0
        cost[:] = 0
        for i in range(offsets[row], offsets[row + 1]):
            cost, before = before, cost
            best, shift = np.argmin(before), 0
            if opens_segment[i]:
                nearest = np.argmin(np.abs(states - template[i]))
                usual, shift = nearest, nearest - usual
            for s in range(size):
                if opens_segment[i]:
                    gap = abs(states[s] - template[i])
                    change = departure_cost[row] + 0.7 * min(max(gap, 1.0), 4.0)
                    if gap < 1 or s == usual:
                        change = min(change, -np.log(max(1 - gap, 0.5 * (s == usual))))
                elif s == usual:
                    change = _RETURN * step_cost[row]
                else:
                    change = step_cost[row] + 0.7 * min(abs(s - best), 3)
                source, total = best, before[best] + change
                # A private gain or loss carries on across the pool's steps.
                if not opens_chain[i] and 0 <= s - shift < size:
                    carried = before[s - shift] + (0.7 if shift else 0.0)
                    if carried <= total:
                        source, total = s - shift, carried
                came_from[i - offsets[row], s] = source
                cost[s] = total + exposure[i] * mean[s] - counts[i] * log_mean[s]
        state = np.argmin(cost)
        for i in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            path[i] = states[state]
            state = came_from[i - offsets[row], state]
    return path


_RETURN = 0.7
