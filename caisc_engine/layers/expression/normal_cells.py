"""Find normal cells when none are named.

That two groups differ by contiguous segments does not say which of them is normal, nor that either
is. A group is taken as normal only if its own expression is flat along the genome, another group's
is not, and the events between them show in that other group's own expression.
"""

import numpy as np

from caisc_engine.copy_number import calls
from caisc_engine.copy_number.contrast import Contrast, Track
from caisc_engine.copy_number.karyotypes import Karyotypes, karyotypes_of
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.layers.expression.gene_contrast import scatter_of
from caisc_engine.layers.expression.groups import FEWEST_CELLS
from caisc_engine.layers.expression.own_expression import (
    CHANCE_ERROR,
    NORMAL_WAVINESS,
    OwnExpression,
    own_expression,
)
from caisc_engine.layers.expression.track import ExpressionTrack

_FLAT = NORMAL_WAVINESS * (1 + 2.5 * CHANCE_ERROR)
_WAVIER = 1.0
# Cells whose genes scatter less than this about a tumour's are of its kind, and may be its
# ancestors. They must be shown to have no more than a small share of its aneuploidy.
_SAME_KIND, _SMALL_SHARE = 0.45, 0.1
# The log likelihood ratio that events are one group's and not the other's.
_ORIENTATION = 5.0
_CANDIDATES = 3
_MUCH_NEARER = 0.5


def find_normal_groups(track: ExpressionTrack, pools: Floats, sizes: Ints) -> Bools:
    """(groups,) the diploid groups; none if the data cannot tell."""
    own = own_expression(pools, track.loci)
    if own is None:
        return np.zeros(len(pools), bool)
    flat = (own.waviness < _FLAT) & (sizes >= FEWEST_CELLS)
    wavy = own.waviness > np.maximum(_FLAT, own.waviness[:, None] + _WAVIER)
    untried = flat & wavy.any(axis=1)
    for _ in range(_CANDIDATES):
        if not untried.any():
            break
        anchor = int(np.argmax(sizes * untried))
        karyotypes = karyotypes_of(track, track.contrast(pools, pools[[anchor]]))
        verdict = calls.judge_groups(karyotypes)
        differing = verdict == calls.ANEUPLOID
        alike = (verdict == calls.DIPLOID) | (np.arange(len(pools)) == anchor)
        if (
            (differing & wavy[anchor]).any()
            and _events_are_theirs(anchor, differing, karyotypes, own, track.expressed)
            and _is_no_ancestor(anchor, differing, karyotypes, own)
        ):
            return flat & alike
        # Groups of one karyotype stand or fall together, and must not use up the tries.
        untried &= ~alike
    return np.zeros(len(pools), bool)


def tumour_kin(track: Track, pools: Floats, against: Contrast, tumour: Bools) -> Bools:
    """(groups,) the other groups that are far more like the `tumour` ones than like normal cells.

    They may be its ancestors, with events too faint to show. `against` is their contrast with the
    normal cells.
    """
    kin = ~tumour & (scatter_of(against) > _SAME_KIND)
    if not (isinstance(track, ExpressionTrack) and kin.any() and tumour.any()):
        return np.zeros(len(pools), bool)
    near = scatter_of(track.contrast(pools[kin], pools[tumour]))
    kin[kin] = near < np.minimum(_SAME_KIND, _MUCH_NEARER * scatter_of(against)[kin])
    return kin


def _events_are_theirs(
    anchor: int, differing: Bools, karyotypes: Karyotypes, own: OwnExpression, features: Bools
) -> bool:
    """Whether the events between the anchor and the differing groups are those groups' own."""
    groups = np.flatnonzero(differing)
    profiles = np.zeros((len(groups), len(features)))
    profiles[:, features] = karyotypes.event_log_ratios()[groups]
    theirs, anchors = (own.trace(rows, profiles) for rows in (groups, np.array([anchor])))
    evidence = (np.maximum(theirs, 0) ** 2 - np.minimum(anchors, 0) ** 2) / 2
    return bool(evidence.max() > _ORIENTATION and evidence.min() > -_ORIENTATION)


def _is_no_ancestor(
    anchor: int, differing: Bools, karyotypes: Karyotypes, own: OwnExpression
) -> bool:
    kin = differing & (scatter_of(karyotypes.contrast) < _SAME_KIND)
    at_most = max(own.waviness[anchor] - 1, 0) + 2 * CHANCE_ERROR
    return bool(np.all(at_most <= _SMALL_SHARE * (own.waviness[kin] - 1)))
