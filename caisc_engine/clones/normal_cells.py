"""Find normal cells when none are named.

That two groups differ by contiguous segments does not say which of them is normal, nor that either
is. A group is taken as normal only if its own expression is flat along the genome, another group's
is not, and the events between them show in that other group's own expression.
"""

import numpy as np

from caisc_engine.arrays import Bools, Floats, Ints
from caisc_engine.clones import calls
from caisc_engine.clones.expression_track import ExpressionTrack
from caisc_engine.clones.gene_contrast import scatter_of
from caisc_engine.clones.groups import FEWEST_CELLS
from caisc_engine.clones.karyotypes import Karyotypes, karyotypes_of
from caisc_engine.clones.own_expression import (
    CHANCE_ERROR,
    NORMAL_WAVINESS,
    OwnExpression,
    own_expression,
)

_FLAT = NORMAL_WAVINESS * (1 + 2.5 * CHANCE_ERROR)
_WAVIER = 1.0
# Cells whose genes scatter less than this about a tumour's are of its kind, and may be its
# ancestors. They must be shown to have no more than a small share of its aneuploidy.
_SAME_KIND, _SMALL_SHARE = 0.45, 0.1
# The log likelihood ratio that events are one group's and not the other's.
_ORIENTATION = 5.0
_CANDIDATES = 3


def find_normal_groups(track: ExpressionTrack, pools: Floats, sizes: Ints) -> Bools:
    """(groups,) the diploid groups; none if the data cannot tell."""
    own = own_expression(pools, track.loci)
    if own is not None:
        flat = (own.waviness < _FLAT) & (sizes >= FEWEST_CELLS)
        largest = np.argsort(-sizes, kind="stable")
        for anchor in largest[flat[largest]][:_CANDIDATES]:
            wavy = own.waviness > max(_FLAT, own.waviness[anchor] + _WAVIER)
            if wavy.any():
                karyotypes = karyotypes_of(track, track.contrast(pools, pools[[anchor]]))
                verdict = calls.judge_groups(karyotypes)
                differing = verdict == calls.ANEUPLOID
                if (
                    (differing & wavy).any()
                    and _events_are_theirs(anchor, differing, karyotypes, own, track.expressed)
                    and _is_no_ancestor(anchor, differing, karyotypes, own)
                ):
                    return flat & (verdict == calls.DIPLOID) | (np.arange(len(pools)) == anchor)
    return np.zeros(len(pools), bool)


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
