"""Gains and losses in words and coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caisc_engine.copy_number.profile import UNPLACED, CloneProfile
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

    features: Loci
    genome: Genome | None

    def change(self, first: int, stop: int, sign: int) -> Change:
        chrom = self.features.chromosomes[self.features.chrom[first]]
        start, end = int(self.features.start[first]), int(self.features.end[first:stop].max())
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
        for arm, inside in arm_features(self.features, self.genome):
            low, high = int(self.features.start[inside].min()), int(self.features.end[inside].max())
            if high - low > _MEASURED_SHARE * (arm.end - arm.start):
                measured.setdefault(arm.chrom, []).append((arm.name, low, high))
        return measured


def arm_features(loci: Loci, genome: Genome | None) -> list[tuple[Arm, Bools]]:
    """The arms that hold the midpoint of some feature, each with those features."""
    middle = loci.middles()
    known = [arm for arm in (arms(genome) if genome else []) if arm.chrom in loci.chromosomes]
    inside = [
        (loci.chrom == loci.chromosomes.index(arm.chrom))
        & (arm.start <= middle)
        & (middle <= arm.end)
        for arm in known
    ]
    return [(arm, features) for arm, features in zip(known, inside, strict=True) if features.any()]


def list_events(
    profiles: list[CloneProfile | None], tumours: Bools, genome: Genome | None
) -> list[list[Event]]:
    """Each clone's events. `tumours` is (k,), false for a clone of normal cells."""
    tumours = tumours & np.array([profile is not None for profile in profiles])
    sources = {id(x.segments.features): x.segments.features for x in profiles if x}
    namers = {key: Namer(features, genome) for key, features in sources.items()}
    signs = {
        key: np.array(
            [
                x.at(features, np.sign(x.steps), 0) if x else np.zeros(len(features))
                for x in profiles
            ]
        )
        for key, features in sources.items()
    }

    def event(profile: CloneProfile, segment: int) -> Event:
        key, steps = id(profile.segments.features), profile.steps[segment]
        first, stop = profile.segments.edges[segment : segment + 2]
        carriers = (signs[key][:, first:stop] == np.sign(steps)).mean(axis=1) >= _SHARED_COVER
        shared, neutral = tumours.any() and carriers[tumours].all(), profile.neutral_copies
        return Event(
            **dict(namers[key].change(first, stop, steps)),
            ratio=round(profile.ratio[segment], 3),
            copies=None if neutral is None else neutral[segment] + steps,
            support=round(profile.support[segment], 1),
            scope="shared" if shared else "subclonal" if carriers.sum() > 1 else "private",
            clones=(np.flatnonzero(carriers) + 1).tolist(),
        )

    return [
        [event(x, each) for each in np.flatnonzero(x.steps).tolist()] if x else [] for x in profiles
    ]
