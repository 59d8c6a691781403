"""Gains and losses in words and coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caisc_engine.clones.copies import Copies
from caisc_engine.clones.karyotypes import Karyotypes
from caisc_engine.clones.profile_track import UNPLACED
from caisc_engine.core.arrays import Bools
from caisc_engine.core.loci import Loci
from caisc_engine.genome import Arm, arms
from caisc_engine.model import Genome
from caisc_engine.results.clones import Change, Event, State

_MOSTLY = 0.5
# Another clone carries an event if its own gains, or losses, cover this share of it.
_SHARED_COVER = 0.7
# An arm that has features along less of its length than this is not named.
_MEASURED_SHARE = 0.25
_WHOLE_ARMS = 0.75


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
            whole = len(covered) > 1 or self.genome == "mm10"  # a mouse chromosome has one arm
            place = chrom if whole else next(iter(covered))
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
    karyotypes: Karyotypes, namer: Namer, tumours: Bools, copies: Copies | None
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
                copies=copies.neutral[rows[each], first] + steps if copies else None,
                support=round(karyotypes.support[each], 1),
                scope="shared" if shared else "subclonal" if carriers.sum() > 1 else "private",
                clones=(np.flatnonzero(carriers) + 1).tolist(),
            )
        )
    return events
