"""The `baf` layer's part in the mixture.

Clusters are segmented together, and cell i scores

    log L(i | c) = sum_j alt_ij log p_cj + ref_ij log(1 - p_cj),

where p is the posterior mean of `sites.py`, from the other folds' reads. Clusters in the same state
have the same p, so only the segments that differ move a cell.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csc_array

from caisc_engine.clustering.mixture.em import deal_folds, one_hot
from caisc_engine.clustering.mixture.model import NO_EVIDENCE, Joins, SplitTest
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.layers.baf import candidates
from caisc_engine.layers.baf.differences import differing_windows, excess_nats
from caisc_engine.layers.baf.reads import Folds, Reads
from caisc_engine.layers.baf.segments import STEP_COST, find_paths, segment_starts
from caisc_engine.layers.baf.sites import SHARES, encode

# Tuned: the nats that a split needs beyond the cost of its segments, and the z-score with which
# cells' evidence must agree between odd and even blocks.
_LEAST_EVIDENCE, _LEAST_AGREEMENT = 5.0, 4.0
# Conventional: groups that differ in this many segments are no accident, however small.
_MANY_SEGMENTS = 5
# Conventional: the cells of each side that a test looks at.
_MOST_TESTED = 1000
# Conventional: a step of EM that moves under this share of each cluster leaves states and phase.
_SAME_CLUSTER = 0.05


@dataclass(frozen=True)
class BafModel:
    reads: Reads
    _last: list[np.ndarray] = field(default_factory=list)
    """The folds, the membership and the scores of the last step of EM."""

    @property
    def present(self) -> Bools:
        return self.reads.spans[:, 1] > self.reads.spans[:, 0]

    def take(self, rows: Ints) -> Self:
        return type(self)(self.reads.take(rows))

    def projections(self) -> list[Self]:
        return [self]

    @cached_property
    def _residuals(self) -> csc_array:
        return candidates.residuals(self.reads)

    def embed(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        return candidates.embed(self._residuals, rng)

    def candidate_splits(self) -> Iterable[Ints]:
        return candidates.local_splits(self.reads, self._residuals)

    def statistics(self, membership: Floats) -> Floats:
        return self.reads.sums(membership)

    def merge_costs(self, one: Floats, others: Floats) -> Floats:
        return np.array([excess_nats(one, other, self.reads.sites) for other in others])

    def log_likelihoods(self, membership: Floats, joins: Joins, fold: Ints) -> Floats:
        if self._last and self._last[0] is fold:
            moved = abs(membership - self._last[1]).sum(axis=0)
            if (moved < _SAME_CLUSTER * membership.sum(axis=0)).all():
                return self._last[2]
        alone = np.column_stack(np.diag_indices(membership.shape[1]))
        scores = self.doublet_log_likelihoods(membership, joins, fold, alone)
        self._last[:] = fold, membership, scores
        return scores

    def doublet_log_likelihoods(
        self, membership: Floats, joins: Joins, fold: Ints, pairs: Ints
    ) -> Floats:
        reads, folds = self.reads, Folds(self.reads, membership, fold)
        paths = self._paths(folds.sums)
        scores = np.zeros((len(reads), len(pairs)), np.float32)
        if len(windows := np.flatnonzero(np.ptp(paths, axis=0))):
            inside = reads.sites.inside(windows)
            for rows, part, p in folds.held_out(paths, windows):
                scores[rows] = part.log_likelihoods(inside, (p[pairs[:, 0]] + p[pairs[:, 1]]) / 2)
        return scores

    def test_split(self, left: Ints, right: Ints) -> SplitTest:
        left, right = left[:_MOST_TESTED], right[:_MOST_TESTED]
        if not len(left) or not len(right):
            return NO_EVIDENCE
        reads, side = (
            self.reads.take(np.append(left, right)),
            np.repeat([0, 1], [len(left), len(right)]),
        )
        folds = Folds(reads, membership := one_hot(side), deal_folds(side))
        paths = self._paths(folds.sums)
        differs = np.sign(SHARES[paths[0]] - SHARES[paths[1]])
        if not (segments := np.count_nonzero(differs[segment_starts(reads.sites, differs)])):
            return NO_EVIDENCE

        inside = reads.sites.inside(windows := np.flatnonzero(differs))
        blocks = np.eye(2, dtype=np.float32)[:, candidates.block_parity(reads)[inside]]
        scores = np.zeros((len(side), 6))
        for rows, part, p in folds.held_out(paths, windows):
            pooled, contrast = membership.mean(axis=0) @ p, (p[0] - p[1]) * blocks
            # Each side's log likelihood ratio, then the score and the information by block.
            alt = np.vstack([np.log(p / pooled), contrast * (1 - pooled), contrast**2])
            ref = np.vstack([np.log((1 - p) / (1 - pooled)), -contrast * pooled, contrast**2])
            scores[rows] = part.scores(inside, alt, ref)
        gain, score, information = np.hsplit(scores, 3)
        evidence = max(float(np.sum(gain * membership)) - STEP_COST * segments, 0.0)
        # The sides were chosen to fit these reads, so support takes a likelihood with no sides.
        mixed = np.logaddexp(*(gain + np.log(membership.mean(axis=0))).T).sum()
        nats = float(mixed - STEP_COST * segments)
        supported = nats > _LEAST_EVIDENCE and _agreement(score, information) > _LEAST_AGREEMENT
        return SplitTest(evidence, supported, unmistakable=bool(segments >= _MANY_SEGMENTS))

    def _paths(self, sums: Floats) -> Ints:
        """A chromosome on which clusters are alike moves no cell, and is not segmented."""
        sites = self.reads.sites
        return find_paths(sites, encode(sums), windows=differing_windows(sums, sites))


def _agreement(score: Floats, information: Floats) -> float:
    """The z of the correlation between (cells, 2) scores, once depth is taken out of both."""
    centred = score - information * score.sum(axis=0) / (information.sum(axis=0) + 1e-9)
    odd, even = (centred / np.sqrt(information + 0.1 * information.mean() + 1e-9)).T
    return float(odd @ even * np.sqrt(len(odd) / ((odd @ odd) * (even @ even) + 1e-30)))
