"""From a contrast to segments, each of them neutral, gained or lost."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from caisc_engine.copy_number.contrast import Contrast, Track
from caisc_engine.copy_number.profile import CloneProfile
from caisc_engine.copy_number.segments import Segments, segment
from caisc_engine.copy_number.single_copies import likeliest_runs
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.genome.windows import Windows
from caisc_engine.results.clones import Baseline

# In standard errors: what an event needs beyond the best that a search finds by chance.
_MARGIN = 1.5
_FEWEST_PLACES = 60
# Where another clone has shown an event there is no search, and less will do.
_SUPPORT_AT_KNOWN_PLACE = 3.0
_STEP_EVIDENCE = 5.0
# Two neighbouring gains, or losses, are one event unless their log ratios differ by this much,
# and by this many standard errors.
_SAME_EVENT, _SURE_STEP = 0.4, 5.0
_SHORT_GAP = 0.2
# A cluster of related genes can switch as one, but it is short.
_FEWEST_GENES, _SHORTEST, _MANY_GENES = 8, 5e6, 30
_FEWEST_BINS = 2
_NEAR_ONE_COPY = np.log(1.3)


@dataclass(frozen=True)
class Karyotypes:
    """The segments of each pool of a contrast."""

    layout: Windows
    contrast: Contrast
    """Scaled so that the neutral level is 1."""
    segments: Segments
    steps: Ints
    """(segments,) 0 where neutral; else the sign, or from DNA the copies gained or lost."""
    support: Floats
    """(segments,) standard errors from neutral."""

    @cached_property
    def ratio(self) -> Floats:
        return _level(self.segments) ** self.contrast.power

    def log_ratios(self) -> Floats:
        """(pools, features)"""
        return self.segments.expand(np.log(np.maximum(self.ratio, 2.0**-8)))

    def event_log_ratios(self) -> Floats:
        """The same, but 0 outside events."""
        return self.log_ratios() * self.segments.expand(self.steps != 0)

    def profiles(self, baseline: Baseline, neutral: Ints | None = None) -> list[CloneProfile]:
        """`neutral` is (pools, features) copies, where they are counted."""
        segments, features = self.segments, self.layout.features
        return [
            CloneProfile(
                Windows(features, np.append(segments.start[own], len(features))),
                self.steps[own],
                self.ratio[own],
                self.support[own],
                baseline,
                None if neutral is None else neutral[row, segments.start[own]],
            )
            for row, own in enumerate(
                map(slice, segments.row_offsets(), segments.row_offsets()[1:])
            )
        ]

    def without_events(self, pools: Bools) -> "Karyotypes":
        return replace(self, steps=np.where(pools[self.segments.row], 0, self.steps))


def karyotypes_of(track: Track, contrast: Contrast) -> Karyotypes:
    """Where only ratios are known: the middle level of each pool's genome is taken as neutral."""
    layout, least_change = track.layout, track.least_change
    segments = _segment(layout, contrast)
    neutral = _neutral_levels(segments, least_change / contrast.power)
    contrast = replace(contrast, exposure=contrast.exposure * neutral[:, None])
    segments = replace(segments, exposure=segments.exposure * neutral[segments.row])

    leaning = _leaning(contrast, segments, least_change)
    apart = (leaning == 0) | (leaning != np.roll(leaning, 1)) | _distinct(contrast, segments)
    apart |= segments.opens_chain(layout.features.boundaries())
    karyotypes = _with_events(layout, contrast, segments.joined(apart), leaning[apart])
    return _bridged(_with_single_copies(karyotypes))


def with_borrowed_events(karyotypes: Karyotypes, least_change: float) -> Karyotypes:
    """Give each pool the others' events that its own data bear out but were too few to find."""
    contrast, segments = karyotypes.contrast, karyotypes.segments
    found = np.flatnonzero(karyotypes.steps)
    found = found[np.argsort(-karyotypes.support[found], kind="stable")]
    first, stop = segments.start[found], segments.stop[found]
    level, error = contrast.between(first, stop)
    sign, size = karyotypes.steps[found], np.abs(_level(segments)[found] - 1)
    shift = (level - 1) * sign
    least = np.maximum(0.6 * size, least_change / contrast.power)
    borne_out = shift >= np.maximum(least, _SUPPORT_AT_KNOWN_PLACE * error)
    steps, starts = segments.expand(karyotypes.steps), segments.starts()
    support, lent = segments.expand(karyotypes.support), karyotypes.support[found]
    for row, event in np.argwhere(borne_out):
        span = slice(first[event], stop[event])
        if not steps[row, span].any():
            steps[row, span], starts[row, span] = sign[event], False
            starts[row, [span.start, span.stop % starts.shape[1]]] = True
            support[row, span] = min(shift[row, event] / error[row, event], lent[event])
    segments = Segments.from_starts(starts, contrast.counts, contrast.exposure)
    return replace(karyotypes, segments=segments, steps=steps[starts], support=support[starts])


def long_enough(layout: Windows, first: Ints, stop: Ints) -> Bools:
    """Whether each stretch of features is long enough to be an event."""
    features = stop - first
    if layout.names is None or len(layout.edges) > len(layout.features):
        return features >= _FEWEST_BINS
    span = layout.features.end[stop - 1] - layout.features.start[first]
    return (features >= _MANY_GENES) | ((features >= _FEWEST_GENES) & (span >= _SHORTEST))


def _distinct(contrast: Contrast, segments: Segments) -> Bools:
    """(segments,) whether a gain or loss is too unlike the one before it to be the same event."""
    size, clear = np.abs(_log_ratio(contrast, segments)), _is_clear(contrast, segments)
    error = contrast.power * contrast.error(segments.row, segments.exposure)
    size_before, clear_before = np.roll(size, 1), np.roll(clear, 1)
    least_step = np.maximum(_SAME_EVENT, _SURE_STEP * np.hypot(error, np.roll(error, 1)))
    stepped = (np.abs(size - size_before) > least_step) & clear & clear_before
    return stepped | (clear & (size > 2 * size_before)) | (clear_before & (size_before > 2 * size))


def _with_single_copies(karyotypes: Karyotypes) -> Karyotypes:
    """Add the gene-poor runs of one copy lost or gained that are clear, yet were blurred away."""
    layout, contrast, old = karyotypes.layout, karyotypes.contrast, karyotypes.segments
    neutral = np.flatnonzero(karyotypes.steps == 0)
    runs = likeliest_runs(contrast, layout.features, old.edges[neutral], old.edges[neutral + 1])
    if not runs.size:
        return karyotypes
    starts = np.append(old.starts(), True)
    starts[runs] = True
    cut = Segments.from_starts(starts[:-1].reshape(old.shape), contrast.counts, contrast.exposure)
    new = np.isin(cut.edges[:-1], runs[0]) & np.isin(cut.edges[1:], runs[1])
    parent = np.searchsorted(old.edges, cut.edges[:-1], side="right") - 1
    new &= (karyotypes.steps[parent] == 0) & _is_clear(contrast, cut)
    found = new * _leaning(contrast, cut, _NEAR_ONE_COPY)
    apart = (np.diff(parent, prepend=-1) != 0) | (found != np.roll(found, 1))
    steps = karyotypes.steps[parent] + found
    return _with_events(layout, contrast, cut.joined(apart), steps[apart])


def _leaning(contrast: Contrast, segments: Segments, least_change: float) -> Ints:
    """(segments,) the sign of each log ratio that is this large; else 0."""
    change = _log_ratio(contrast, segments)
    return (np.sign(change) * (np.abs(change) >= least_change)).astype(int)


def _bridged(karyotypes: Karyotypes) -> Karyotypes:
    """Join two like events across a short gap, which a cluster of related genes easily makes."""
    segments, steps = karyotypes.segments, karyotypes.steps
    opens = segments.opens_chain(karyotypes.layout.features.boundaries())
    (step_a, step_b), (length_a, length_b), (ratio_a, ratio_b) = (
        (np.roll(each, 1), np.roll(each, -1)) for each in (steps, segments.length, karyotypes.ratio)
    )
    gap = (steps == 0) & (step_a != 0) & (step_a == step_b) & ~opens & ~np.roll(opens, -1)
    gap &= segments.length < _SHORT_GAP * (length_a + length_b)
    gap &= np.maximum(ratio_a, ratio_b) < np.exp(_SAME_EVENT) * np.minimum(ratio_a, ratio_b)
    apart = ~(gap | np.roll(gap, 1))
    segments = segments.joined(apart)
    support = _support(karyotypes.contrast, segments)
    return replace(karyotypes, segments=segments, steps=steps[apart], support=support)


def _with_events(
    layout: Windows, contrast: Contrast, segments: Segments, steps: Ints
) -> Karyotypes:
    """Keep the steps that the data bear out, and join the neighbours that are left without any."""
    clear = _is_clear(contrast, segments) & long_enough(layout, segments.start, segments.stop)
    apart = clear | np.roll(clear, 1) | segments.opens_chain(layout.features.boundaries())
    segments = segments.joined(apart)
    return Karyotypes(
        layout, contrast, segments, (steps * clear)[apart], _support(contrast, segments)
    )


def _segment(layout: Windows, contrast: Contrast) -> Segments:
    data = (contrast.counts, contrast.exposure, layout.features.boundaries(), contrast.dispersion)
    return segment(*data, float(np.median(contrast.drift)), _STEP_EVIDENCE)


def _level(segments: Segments) -> Floats:
    return np.nan_to_num(segments.level, nan=1.0)


def _log_ratio(contrast: Contrast, segments: Segments) -> Floats:
    return contrast.power * np.log(np.maximum(_level(segments), 1e-9))


def _support(contrast: Contrast, segments: Segments) -> Floats:
    """(segments,) standard errors from neutral. A change past two-fold counts as two-fold.

    Gene clusters and mapping artefacts make short, huge changes; only length is trusted.
    """
    level = np.clip(_level(segments), *np.power([0.5, 2], 1 / contrast.power))
    return np.abs(np.log(level)) / contrast.error(segments.row, segments.exposure)


def _is_clear(contrast: Contrast, segments: Segments) -> Bools:
    """A short segment needs more support than a long one, as there are more places to find it."""
    places = np.maximum(segments.shape[1] / segments.length, _FEWEST_PLACES)
    return _support(contrast, segments) >= np.sqrt(2 * np.log(places)) + _MARGIN


def _neutral_levels(segments: Segments, tolerance: float) -> Floats:
    """(pools,) the mean level of the segments that lie near each pool's median."""
    level, row = _level(segments), segments.row
    order = np.lexsort((level, row))
    middles = (np.arange(segments.shape[0]) + 0.5) * segments.shape[1]
    median = level[order][np.searchsorted(np.cumsum(segments.length[order]), middles)]
    weight = segments.length * (np.abs(level - median[row]) <= tolerance)
    return np.maximum(np.bincount(row, weight * level) / np.bincount(row, weight), 1e-3)
