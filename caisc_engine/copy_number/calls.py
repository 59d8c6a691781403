"""Tumour or normal: first for groups of cells, by their events, and then for each cell."""

import numpy as np
from scipy.special import logit

from caisc_engine.copy_number.karyotypes import Karyotypes
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.kernels import in_blocks
from caisc_engine.results.clones import Call

DIPLOID, UNCERTAIN, ANEUPLOID = -1, 0, 1
NAMES: dict[int, Call] = {DIPLOID: "diploid", UNCERTAIN: "uncertain", ANEUPLOID: "aneuploid"}

# The root sum of squares of a group's events, in standard errors. One marginal event is too little.
_CONVINCING = 7.5
_PLAIN = 5.0
_CHROMOSOMES = 22
# How far a cell's share of a tumour's profile strays from 0 or 1 for reasons other than noise.
_CELL_DRIFT = 0.12
# It strays as Student's t does: a doublet lies far from both, and must not be sure of either.
_FREEDOM = 10
_SURE = float(logit(0.9))
_CLEAR_MAJORITY = 2 / 3


def judge_groups(karyotypes: Karyotypes) -> Ints:
    """(groups,) A group without events is diploid only if a lost chromosome would have shown."""
    contrast, segments = karyotypes.contrast, karyotypes.segments
    groups = np.arange(segments.shape[0])
    evidence = np.bincount(segments.row, karyotypes.support**2 * (karyotypes.steps != 0))
    error = contrast.error(groups, contrast.exposure.sum(axis=1) / _CHROMOSOMES)
    sensitive = 1 - 0.5 ** (1 / contrast.power) > _PLAIN * error
    verdicts = [evidence >= _CONVINCING**2, (evidence == 0) & sensitive]
    return np.select(verdicts, [ANEUPLOID, DIPLOID], UNCERTAIN)


def judge_cells(ratios: Floats, group: Ints, verdict: Ints, profiles: Floats) -> Ints:
    """(cells,) each cell's own evidence, with its group's verdict as the prior.

    `ratios` is (cells, windows) over the baseline, and `profiles` (groups, windows) the log ratios
    of each group's events. A cell whose `group` is -1 has no prior.
    """
    sizes = np.bincount(group[group >= 0], minlength=len(verdict))
    # About one cell of a group may belong elsewhere.
    odds = np.append(verdict * np.log(np.clip(sizes, 20, 1000)), 0)[group]
    tumours = np.flatnonzero(verdict == ANEUPLOID)
    if len(tumours):
        odds += _evidence(ratios, group, np.append(verdict, UNCERTAIN), tumours, profiles[tumours])
    return np.select([odds > _SURE, odds < -_SURE], [ANEUPLOID, DIPLOID], UNCERTAIN)


def majority(calls: Ints, clone: Ints, k: int) -> Ints:
    """(k,) the call of most of each clone's cells, if it is clear."""
    cells, tumour, normal = (
        np.bincount(clone, weights, k + 1)[1:]
        for weights in (None, calls == ANEUPLOID, calls == DIPLOID)
    )
    clear = [(count > 0) & (count >= _CLEAR_MAJORITY * cells) for count in (tumour, normal)]
    return np.select(clear, [ANEUPLOID, DIPLOID], UNCERTAIN)


def _evidence(
    ratios: Floats, group: Ints, verdict: Ints, tumours: Ints, profiles: Floats
) -> Floats:
    """(cells,) the log likelihood ratio of the best-fitting tumour profile against a flat one."""
    profiles = profiles - profiles.mean(axis=1, keepdims=True)
    scores = (ratios @ profiles.T.astype(np.float32)).astype(float)
    blocks = in_blocks(
        lambda start, stop: np.diff(ratios[start:stop]).std(axis=1), len(group), 1024
    )
    noise = np.concatenate(blocks)[:, None] + 1e-6
    own = group[:, None] == tumours
    # On this scale a normal cell stands at 0, and the tumour group's mean cell at 1.
    share = scores / np.maximum(np.mean(scores, axis=0, where=own), 1e-9)
    known = own | (verdict[group] == DIPLOID)[:, None]
    scatter = np.where(known, np.abs(share - own) / noise, np.nan)
    variance = (1.48 * np.nanmedian(scatter, axis=0) * noise) ** 2
    core, share = _FREEDOM * np.maximum(variance, _CELL_DRIFT**2), share.clip(0, 1)
    odds = (core + share**2) / (core + (1 - share) ** 2)
    return (_FREEDOM + 1) / 2 * np.log(odds.max(axis=1))
