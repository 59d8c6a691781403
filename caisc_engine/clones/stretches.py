"""Gains and losses as the changes of a clone tree."""

from dataclasses import dataclass

import numpy as np

from caisc_engine.arrays import Bools, Floats, Ints
from caisc_engine.clones.events import Namer
from caisc_engine.clones.karyotypes import Karyotypes, long_enough
from caisc_engine.results.clones import Change

# How well the clones with a change must stand apart from those without, in standard errors.
_DISTINCT = 4.0
_TUMOUR_BURDEN = 0.05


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
    shared = _shared_ploidy(steps) if whole_copies else np.zeros((len(steps), 1), int)
    steps = steps - shared
    first, stop, tier, carriers = _patterns(steps, karyotypes.layout.loci.boundaries())
    level, error = karyotypes.contrast.between(first, stop)
    sign = np.sign(tier)
    shift, precision = (level - 1 - shared / 2) * sign, error**-2.0
    size = np.sum(shift * precision, 0, where=carriers) / np.sum(precision, 0, where=carriers)
    gap = np.maximum(size, 0)
    if whole_copies:
        # The next lower number of copies that any clone has is the other hypothesis.
        size = np.abs(tier) / 2
        gap = size - np.max(steps[:, first] * sign / 2, axis=0, where=~carriers, initial=0)
        precision = precision / np.maximum(level, 1) ** 2
    evidence = (shift - size + gap / 2) * gap * precision
    # The ragged ends of one event in several clones are slivers that no clone can vouch for.
    sides = [np.sum(precision, 0, where=side) for side in (carriers, ~carriers)]
    distinct = gap**2 * sides[0] * sides[1] / (sides[0] + sides[1]) > _DISTINCT**2
    kept = (distinct | carriers.all(axis=0)) & long_enough(karyotypes.layout, first, stop)
    return Stretches(first[kept], stop[kept], sign[kept], evidence[:, kept])


def _shared_ploidy(steps: Ints) -> Ints:
    """(k, 1) the copies above two that most of every tumour clone's genome has; 0 for the others.

    After a genome doubling, three copies are a loss from four, and not a step on the way there.
    """
    typical = np.median(steps, axis=1).astype(int)
    tumour = np.mean(steps != 0, axis=1) > _TUMOUR_BURDEN
    return (tumour * max(typical[tumour].min(), 0) if tumour.any() else 0 * typical)[:, None]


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
