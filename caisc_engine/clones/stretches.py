"""Gains and losses as the changes of a clone tree."""

from dataclasses import dataclass, replace

import numpy as np

from caisc_engine.arrays import Bools, Floats, Ints
from caisc_engine.clones.events import Namer
from caisc_engine.clones.karyotypes import Karyotypes, long_enough
from caisc_engine.results.clones import Change

# How well the clones with a change must stand apart from those without, in standard errors.
_DISTINCT = 4.0
_TUMOUR_BURDEN = 0.05
_PLAIN_EVIDENCE = 10.0


@dataclass(frozen=True)
class Stretches:
    """The genome cut wherever the set of clones with a gain, or with a loss, changes.

    From DNA, each further copy gained or lost is a change of its own.
    """

    first: Ints
    stop: Ints
    sign: Ints
    evidence: Floats
    """(k, stretches) the log likelihood ratio that a clone has the change."""

    def merged(self, chosen: Ints, namer: Namer) -> list[Change]:
        """Describe some stretches, joining those of one sign that touch."""
        spans: list[list[int]] = []
        for each in chosen[np.lexsort((self.first[chosen], self.sign[chosen]))]:
            first, stop, sign = self.first[each], self.stop[each], self.sign[each]
            last = spans[-1] if spans else [0, 0, 0]
            near = first - last[1] <= (max(stop, last[1]) - last[0]) // 5
            if last[2] == sign and near and namer.loci.chrom[first] == namer.loci.chrom[last[0]]:
                last[1] = max(last[1], stop)
            else:
                spans.append([first, stop, sign])
        return [namer.change(*span) for span in sorted(spans)]


def find_stretches(karyotypes: Karyotypes, whole_copies: bool) -> Stretches:
    steps = karyotypes.segments.expand(karyotypes.steps)
    tumour = np.mean(steps != 0, axis=1) > _TUMOUR_BURDEN
    if not (whole_copies and tumour.any()):
        return Stretches(*_weigh(karyotypes, steps, np.zeros_like(steps), whole_copies))
    founder = tumour[:, None] * _founder(steps[tumour], karyotypes.layout.loci.boundaries())
    first, stop, tier, carriers = _patterns(founder, karyotypes.layout.loci.boundaries())
    trunk = (first, stop, np.sign(tier), np.where(carriers, _PLAIN_EVIDENCE, -_PLAIN_EVIDENCE))
    branches = _weigh(karyotypes, steps - founder, founder, whole_copies)
    fields: list[np.ndarray] = [np.hstack(pair) for pair in zip(trunk, branches, strict=True)]
    return Stretches(*fields)


def _founder(steps: Ints, boundaries: Ints) -> Ints:
    """(features,) the copies of the tumour's first cell, less two, from its clones' `steps`.

    A copy that was gained may be lost again, above all after a doubling, so two copies are a poor
    guide to which state came first. A breakpoint is not undone: wherever clones differ, the founder
    is the one with the fewest there, or among equals the nearest to the tumour's ploidy.
    """
    ploidy = max(np.median(steps, axis=1).min(), 0)
    breaks = np.diff(steps, axis=1, prepend=0, append=0) != 0
    breaks[:, boundaries] = False
    differ = np.ptp(steps, axis=0) > 0
    edges = np.union1d(np.flatnonzero(np.diff(differ)) + 1, boundaries)
    count = np.add.reduceat(breaks[:, :-1], edges[:-1], axis=1, dtype=int) + breaks[:, edges[1:]]
    distance = np.add.reduceat(np.abs(steps - ploidy), edges[:-1], axis=1)
    chosen = np.repeat(np.lexsort((distance, count), axis=0)[0], np.diff(edges))
    return steps[chosen, np.arange(steps.shape[1])]


def _weigh(
    karyotypes: Karyotypes, steps: Ints, origin: Ints, whole_copies: bool
) -> tuple[Ints, Ints, Ints, Floats]:
    """The fields of `Stretches` for (k, features) `steps`, which count from those of `origin`."""
    contrast = karyotypes.contrast
    first, stop, tier, carriers = _patterns(steps, karyotypes.layout.loci.boundaries())
    level, error = contrast.between(first, stop)
    sign, precision = np.sign(tier), error**-2.0
    shift: Floats
    if whole_copies:
        start = replace(contrast, counts=contrast.exposure * (1 + origin / 2))
        shift, size = (level - start.between(first, stop)[0]) * sign, np.abs(tier) / 2
        # The next lower number of copies that any clone has is the other hypothesis.
        gap = size - np.max(steps[:, first] * sign / 2, axis=0, where=~carriers, initial=0)
        precision /= np.maximum(level, 1) ** 2
    else:
        shift = (level - 1) * sign
        size = np.sum(shift * precision, 0, where=carriers) / np.sum(precision, 0, where=carriers)
        gap = size.clip(0)
    evidence = (shift - size + gap / 2) * gap * precision
    # The ragged ends of one event in several clones are slivers that no clone can vouch for.
    sides = [np.sum(precision, 0, where=side) for side in (carriers, ~carriers)]
    distinct = gap**2 * sides[0] * sides[1] / (sides[0] + sides[1]) > _DISTINCT**2
    kept = (distinct | carriers.all(axis=0)) & long_enough(karyotypes.layout, first, stop)
    return first[kept], stop[kept], sign[kept], evidence[:, kept]


def _patterns(steps: Ints, boundaries: Ints) -> tuple[Ints, Ints, Ints, Bools]:
    """Runs of features in which the same clones reach a number of steps that one has exactly.

    Returns each run's first feature, its stop, that number, and (k, runs) those clones.
    """
    parts = [
        (np.empty(0, int), np.empty(0, int), np.empty(0, int), np.empty((len(steps), 0), bool))
    ]
    for tier in np.unique(steps[steps != 0]):
        reached = (steps * np.sign(tier) >= abs(tier)) & (steps == tier).any(axis=0)
        changes = np.flatnonzero((reached[:, 1:] != reached[:, :-1]).any(axis=0)) + 1
        edges = np.union1d(changes, boundaries)
        some = reached[:, edges[:-1]].any(axis=0)
        first = edges[:-1][some]
        parts.append((first, edges[1:][some], np.full(len(first), tier), reached[:, first]))
    first, stop, tiers, carriers = (np.hstack(each) for each in zip(*parts, strict=True))
    return first, stop, tiers, carriers
