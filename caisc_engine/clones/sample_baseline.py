"""A baseline for a sample that has no normal cells.

Against the sample's mean, one clone's gain would show as a loss in all the others. So the baseline
follows the median clone; and where clones differ, it follows those whose own expression looks
neutral there, if that is clear.
"""

import numpy as np

from caisc_engine.arrays import Floats
from caisc_engine.clones.expression_track import ExpressionTrack
from caisc_engine.clones.karyotypes import Karyotypes, karyotypes_of
from caisc_engine.clones.own_expression import own_expression
from caisc_engine.clones.track import Track

# Own expression shows about this share of a change, as genes cross the threshold of detection.
_SHOWN_SHARE = 0.8
_WAVINESS = 1.5
# The log odds that each clone adds to its own level being the neutral one.
_VOTE = 0.7
_DECISIVE = 1.0


def against_the_sample(track: Track, pools: Floats) -> tuple[Karyotypes, Floats]:
    """Each clone's karyotype, and (features,) the log of the baseline over the sample's mean."""
    everything = pools.sum(axis=0, keepdims=True)
    against_mean = karyotypes_of(track, pools, everything)
    shift = np.median(against_mean.log_ratios(), axis=0)
    karyotypes = karyotypes_of(track, pools, everything, shift)
    differ = karyotypes.steps.any()
    if (
        differ
        and isinstance(track, ExpressionTrack)
        and (own := own_expression(everything, track.loci))
    ):
        values = np.where(own.genes, own.values[0], np.nan)[track.expressed]
        shift = _towards_neutral(shift, karyotypes, against_mean, values)
        karyotypes = karyotypes_of(track, pools, everything, shift)
    return karyotypes, shift


def _towards_neutral(
    shift: Floats, karyotypes: Karyotypes, against_mean: Karyotypes, own: Floats
) -> Floats:
    """`own` is (features,) the sample's own log expression; NaN for a gene that is too weak."""
    events = np.flatnonzero(karyotypes.steps)
    events = events[np.argsort(-karyotypes.support[events], kind="stable")]
    first, stop = karyotypes.segments.start[events], karyotypes.segments.stop[events]
    levels = against_mean.contrast.power * np.log(against_mean.between(first, stop)[0])
    shift, settled, variance = shift.copy(), np.zeros(len(shift), bool), np.nanvar(own)
    for span, level in zip(map(slice, first, stop), levels.T, strict=True):
        genes = own[span][np.isfinite(own[span])]
        if settled[span].mean() > 0.5 or not len(genes):
            continue
        alike = np.abs(level - level[:, None]) <= np.ptp(level) / 3
        misfit = (genes.mean() + _SHOWN_SHARE * level) ** 2 * len(genes) / (_WAVINESS * variance)
        score = _VOTE * alike.sum(axis=1) - misfit / 2
        neutral = alike[score.argmax()]
        if score.max() - score.max(where=~neutral, initial=-np.inf) > _DECISIVE:
            shift[span] = np.where(settled[span], shift[span], np.median(level[neutral]))
        settled[span] = True
    return shift
