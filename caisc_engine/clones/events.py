"""Gains and losses in words and coordinates, and as changes for the clone tree."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caisc_engine.arrays import Bools, Floats, Ints
from caisc_engine.clones.karyotypes import Karyotypes, long_enough
from caisc_engine.clones.profile_track import UNPLACED
from caisc_engine.genome import Arm, arms
from caisc_engine.loci import Loci
from caisc_engine.model import Genome
from caisc_engine.results.clones import Change, Event, State

_MOSTLY = 0.5
# Another clone carries an event if its own gains, or losses, cover this share of it.
_SHARED_COVER = 0.7
# An arm that has features along less of its length than this is not named.
_MEASURED_SHARE = 0.25
_WHOLE_ARMS = 0.75
# How well the clones with a change must stand apart from those without, in standard errors.
_DISTINCT = 4.0


@dataclass(frozen=True)
class Namer:
    """Describes stretches of features."""

    loci: Loci
    genome: Genome | None

    def change(self, first: int, stop: int, sign: int) -> Change:
        chrom = self.loci.chromosomes[self.loci.chrom[first]]
        start, end = int(self.loci.start[first]), int(self.loci.end[first:stop].max())
        state: State = "gain" if sign > 0 else "loss"
        covered = {
            name: overlap
            for name, low, high in self._arms.get(chrom, [])
            if (overlap := min(end, high) - max(start, low)) > _MOSTLY * (high - low)
        }
        number = chrom.removeprefix("chr")
        if chrom == UNPLACED:
            place = f"features {start}-{end}"
        elif sum(covered.values()) < _WHOLE_ARMS * (end - start) or not covered:
            decimals = 0 if end - start > 5e6 else 1
            place = f"{number}:{start / 1e6:.{decimals}f}-{end / 1e6:.{decimals}f} Mb"
        else:
            place = chrom if len(covered) > 1 else next(iter(covered))
        label = f"{place} {state}"
        return Change(chrom=chrom, start=start, end=end, arms=[*covered], state=state, label=label)

    @cached_property
    def _arms(self) -> dict[str, list[tuple[str, int, int]]]:
        """By chromosome: each arm's name, and the part of it that has features."""
        measured: dict[str, list[tuple[str, int, int]]] = {}
        for arm, inside in arm_features(self.loci, self.genome):
            low, high = int(self.loci.start[inside].min()), int(self.loci.end[inside].max())
            if high - low > _MEASURED_SHARE * (arm.end - arm.start):
                measured.setdefault(arm.chrom, []).append((arm.name, low, high))
        return measured


def arm_features(loci: Loci, genome: Genome | None) -> list[tuple[Arm, Bools]]:
    """The arms that hold the midpoint of some feature, each with those features."""
    middle = (loci.start + loci.end) / 2
    known = [arm for arm in (arms(genome) if genome else []) if arm.chrom in loci.chromosomes]
    inside = [
        (loci.chrom == loci.chromosomes.index(arm.chrom))
        & (arm.start <= middle)
        & (middle <= arm.end)
        for arm in known
    ]
    return [(arm, features) for arm, features in zip(known, inside, strict=True) if features.any()]


def list_events(
    karyotypes: Karyotypes, namer: Namer, tumours: Bools, whole_copies: bool
) -> list[list[Event]]:
    """Each clone's events. `tumours` is (k,), false for a clone of normal cells."""
    segments = karyotypes.segments
    signs = segments.expand(np.sign(karyotypes.steps))
    events: list[list[Event]] = [[] for _ in tumours]
    rows, starts, stops = segments.row, segments.start, segments.stop
    for each in np.flatnonzero(karyotypes.steps):
        first, stop, steps = starts[each], stops[each], karyotypes.steps[each]
        carriers = (signs[:, first:stop] == np.sign(steps)).mean(axis=1) >= _SHARED_COVER
        shared = tumours.any() and carriers[tumours].all()
        events[rows[each]].append(
            Event(
                **dict(namer.change(first, stop, steps)),
                ratio=round(karyotypes.ratio[each], 3),
                copies=2 + steps if whole_copies else None,
                support=round(karyotypes.support[each], 1),
                scope="shared" if shared else "subclonal" if carriers.sum() > 1 else "private",
                clones=(np.flatnonzero(carriers) + 1).tolist(),
            )
        )
    return events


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
    first, stop, tier, carriers = _patterns(steps, karyotypes.layout.loci.boundaries())
    level, error = karyotypes.contrast.between(first, stop)
    sign = np.sign(tier)
    shift, precision = (level - 1) * sign, error**-2.0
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
