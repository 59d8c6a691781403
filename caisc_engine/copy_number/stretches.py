"""Gains and losses as the changes of a clone tree."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from caisc_engine.copy_number.contrast import Contrast
from caisc_engine.copy_number.dispersion import dispersion
from caisc_engine.copy_number.events import Namer
from caisc_engine.copy_number.karyotypes import Karyotypes, long_enough
from caisc_engine.copy_number.profile import CloneProfile
from caisc_engine.copy_number.segments import Segments
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.genome.windows import Windows
from caisc_engine.model import Genome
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
            if (
                last[2] == sign
                and near
                and namer.features.chrom[first] == namer.features.chrom[last[0]]
            ):
                last[1] = max(last[1], stop)
            else:
                spans.append([first, stop, sign])
        return [namer.change(*span) for span in sorted(spans)]


def tree_changes(
    karyotypes: Karyotypes, copies: tuple[Ints, Ints] | None, genome: Genome | None
) -> tuple[Floats, Callable[[Ints], list[Change]]]:
    stretches, namer = find_stretches(karyotypes, copies), Namer(karyotypes.layout.features, genome)
    return stretches.evidence, lambda chosen: stretches.merged(chosen, namer)


def dna_changes(
    profiles: list[CloneProfile],
    counts: Floats,
    exposure: Floats,
    normal: Ints,
    genome: Genome | None,
) -> tuple[Floats, Callable[[Ints], list[Change]]]:
    """From (k, bins) reads, and those expected of one copy."""
    steps = np.array([x.segments.expand(x.steps) for x in profiles])
    neutral = np.array([x.segments.expand(np.asarray(x.neutral_copies)) for x in profiles])
    exposure, loci = exposure * neutral, profiles[0].segments.features
    contrast = Contrast(counts, exposure, dispersion(counts, exposure), np.full(len(steps), 0.025))
    bins = Segments.from_starts(np.ones(steps.shape, bool), counts, exposure)
    karyotypes = Karyotypes(Windows.of(loci, 1), contrast, bins, steps.ravel(), bins.counts)
    return tree_changes(karyotypes, (normal, neutral), genome)


def find_stretches(karyotypes: Karyotypes, copies: tuple[Ints, Ints] | None) -> Stretches:
    steps = karyotypes.segments.expand(karyotypes.steps)
    if copies is None:
        return Stretches(*_weigh(karyotypes, steps))
    normal, neutrals = copies
    boundaries, held = karyotypes.layout.features.boundaries(), neutrals + steps
    tumour = np.mean(held != normal, axis=1) > _TUMOUR_BURDEN
    neutral = founder = normal
    if tumour.any():
        neutral = np.maximum(neutrals[tumour].min(axis=0), normal)
        founder = _founder(held[tumour], neutral, boundaries)
    first, stop, tier, carriers = _patterns(tumour[:, None] * (founder - neutral), boundaries)
    trunk = (first, stop, np.sign(tier), np.where(carriers, _PLAIN_EVIDENCE, -_PLAIN_EVIDENCE))
    origin = np.where(tumour[:, None], founder, normal)
    branches = _weigh(karyotypes, held - origin, (neutrals, origin))
    fields: list[np.ndarray] = [np.hstack(pair) for pair in zip(trunk, branches, strict=True)]
    return Stretches(*fields)


def _founder(held: Ints, neutral: Ints, boundaries: Ints) -> Ints:
    """(features,) the copies of the tumour's first cell, from those `held` by its clones.

    A copy that was gained may be lost again, above all after a doubling, so two copies are a poor
    guide to which state came first. A breakpoint is not undone: wherever clones differ, the founder
    is the one with the fewest there, or among equals the nearest to the `neutral` number.
    """
    breaks = np.diff(held, axis=1, prepend=0, append=0) != 0
    breaks[:, boundaries] = False
    differ = np.ptp(held, axis=0) > 0
    edges = np.union1d(np.flatnonzero(np.diff(differ)) + 1, boundaries)
    count = np.add.reduceat(breaks[:, :-1], edges[:-1], axis=1, dtype=int) + breaks[:, edges[1:]]
    distance = np.add.reduceat(np.abs(held - neutral), edges[:-1], axis=1)
    chosen = np.repeat(np.lexsort((distance, count), axis=0)[0], np.diff(edges))
    return held[chosen, np.arange(held.shape[1])]


def _weigh(
    karyotypes: Karyotypes, steps: Ints, copies: tuple[Ints, Ints] | None = None
) -> tuple[Ints, Ints, Ints, Floats]:
    """The fields of `Stretches` for (k, features) `steps`.

    From DNA, `copies` holds those that a level of 1 stands for, and those that steps count from.
    """
    contrast = karyotypes.contrast
    if copies:
        contrast = replace(contrast, exposure=contrast.exposure * 2 / copies[0])
    first, stop, tier, carriers = _patterns(steps, karyotypes.layout.features.boundaries())
    level, error = contrast.between(first, stop)
    sign, precision = np.sign(tier), error**-2.0
    shift: Floats
    if copies:
        start = replace(contrast, counts=contrast.exposure * copies[1] / 2)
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
