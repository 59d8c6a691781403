"""Measure the clones of a tumour against each other.

Gene for gene they are far more alike than any of them is to normal cells, so their differences
show much more sharply. The baseline is the tumour's own pooled expression with its gains and
losses taken out: first those in which the clones differ, then those that they all share.
"""

from dataclasses import replace

import numpy as np

from caisc_engine.copy_number.contrast import Contrast, Track
from caisc_engine.copy_number.karyotypes import Karyotypes, karyotypes_of
from caisc_engine.core.arrays import Bools, Floats
from caisc_engine.layers.expression.own_expression import own_contrast
from caisc_engine.layers.expression.track import ExpressionTrack

# The log odds that each clone adds to its own level being the neutral one.
_VOTE = 0.7
_DECISIVE, _NO_FIT = 1.0, 6.0


def against_the_sample(track: Track, pools: Floats) -> tuple[Karyotypes, Floats]:
    """With no normal cells: the karyotypes, and (features,) log baseline over the sample's mean."""
    together = pools.sum(axis=0, keepdims=True)
    guide = None
    if isinstance(track, ExpressionTrack):
        guide = own_contrast(together, track.loci, track.expressed)
    among = track.contrast(pools, together)
    shift = _to_the_trunk(track, among, guide)
    return karyotypes_of(track, among.shifted(shift)), shift


def against_normals(track: Track, pools: Floats, normals: Floats, tumour: Bools) -> Karyotypes:
    """`tumour` marks the pools that are known to be aneuploid."""
    if tumour.sum() < 2 or not isinstance(track, ExpressionTrack):
        return karyotypes_of(track, track.contrast(pools, normals))
    together = pools[tumour].sum(axis=0, keepdims=True)
    direct = track.contrast(np.vstack([together, pools[~tumour]]), normals)
    guide, among = direct.take(np.array([0])), track.contrast(pools[tumour], together)
    shift = _to_the_trunk(track, among, karyotypes_of(track, guide).contrast)
    trunk = karyotypes_of(track, guide.shifted(-shift))
    among = among.shifted(shift - trunk.event_log_ratios()[0])
    rows = np.where(tumour, np.cumsum(tumour) - 1, tumour.sum() + np.cumsum(~tumour))
    karyotypes = karyotypes_of(track, among.stacked(direct).take(rows))
    # Only the normal cells can vouch for what all clones share.
    vouched = trunk.segments.expand(np.where(trunk.steps != 0, trunk.support, np.inf))[0]
    segments = karyotypes.segments
    ceiling = vouched[(segments.start + segments.stop) // 2]
    return replace(karyotypes, support=np.minimum(karyotypes.support, ceiling))


def _to_the_trunk(track: Track, among: Contrast, guide: Contrast | None) -> Floats:
    """(features,) the log ratio of the clones' common ancestor to their mean.

    That is the median clone's, except where the `guide`, which measures the mean against two
    copies, shows other clones to be the unchanged ones.
    """
    against_mean = karyotypes_of(track, among)
    shift = np.median(against_mean.log_ratios(), axis=0)
    if guide is None:
        return shift
    differences = karyotypes_of(track, among.shifted(shift))
    events = np.flatnonzero(differences.steps)
    events = events[np.argsort(-differences.support[events], kind="stable")]
    first, stop = differences.segments.start[events], differences.segments.stop[events]
    levels = among.power * np.log(against_mean.contrast.between(first, stop)[0])
    (mean,), (error,) = guide.between(first, stop)
    misfits = ((np.log(mean) + levels / guide.power) / error) ** 2 / 2
    settled = np.zeros(len(shift), bool)
    for span, level, misfit in zip(map(slice, first, stop), levels.T, misfits.T, strict=True):
        alike = np.abs(level - level[:, None]) <= np.ptp(level) / 3
        score = _VOTE * alike.sum(axis=1) - misfit
        neutral = alike[score.argmax()]
        margin = score.max() - score.max(where=~neutral, initial=-np.inf)
        # Where no clone looks unchanged, they all share an event that the guide cannot undo.
        if margin > _DECISIVE and misfit.min() < _NO_FIT:
            shift[span] = np.where(settled[span], shift[span], np.median(level[neutral]))
        settled[span] = True
    return shift
