"""The `baf` layer's part in the mixture.

Clusters are segmented together, and cell i scores

    log L(i | c) = sum_j alt_ij log p_cj + ref_ij log(1 - p_cj),

where p is the posterior mean of `sites.py`, from the other folds' reads. Clusters in the same state
have the same p, so only the segments that differ move a cell.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from caisc_engine.clustering.mixture.em import deal_folds, one_hot
from caisc_engine.clustering.mixture.model import NO_EVIDENCE, Joins, SplitTest
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.kernels import kernel
from caisc_engine.layers.baf import candidates
from caisc_engine.layers.baf.reads import Reads, log_likelihoods
from caisc_engine.layers.baf.segments import STEP_COST, find_paths, segment_starts
from caisc_engine.layers.baf.sites import SHARES, encode

# Tuned: the nats that a split needs beyond the cost of its segments, and the z-score with which
# cells' evidence must agree between odd and even blocks.
_LEAST_EVIDENCE, _LEAST_AGREEMENT = 5.0, 4.0
# Conventional: groups that differ in this many segments are no accident, however small.
_MANY_SEGMENTS = 5
# Conventional: the cells of each side that a test looks at.
_MOST_TESTED = 1000


@dataclass(frozen=True)
class BafModel:
    reads: Reads

    @property
    def present(self) -> Bools:
        return np.diff(self.reads.alt.indptr) > 0

    def take(self, rows: Ints) -> Self:
        return type(self)(self.reads.take(rows))

    def projections(self) -> list[Self]:
        return [self]

    @cached_property
    def _residuals(self) -> csr_array:
        return candidates.residuals(self.reads)

    def embed(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        return candidates.embed(self._residuals, rng)

    def candidate_splits(self) -> Iterable[Ints]:
        return candidates.local_splits(self.reads, self._residuals)

    def statistics(self, membership: Floats) -> Floats:
        return self.reads.sums(membership)

    def merge_costs(self, one: Floats, others: Floats) -> Floats:
        bounds = self.reads.sites.windows.features.boundaries()
        one, others = (np.ascontiguousarray(x, np.float32) for x in (one, others))
        return np.asarray(_excess_differences(one, others, bounds))

    def log_likelihoods(self, membership: Floats, joins: Joins, fold: Ints) -> Floats:
        alone = np.column_stack(np.diag_indices(membership.shape[1]))
        return self.doublet_log_likelihoods(membership, joins, fold, alone)

    def doublet_log_likelihoods(
        self, membership: Floats, joins: Joins, fold: Ints, pairs: Ints
    ) -> Floats:
        paths = self._paths(membership)
        scores = np.zeros((len(self.reads), len(pairs)), np.float32)
        if np.ptp(paths, axis=0).any():
            for rows, alt, ref, p in self.reads.held_out(membership, paths, paths, fold):
                scores[rows] = log_likelihoods(alt, ref, p[pairs].mean(axis=1))
        return scores

    def test_split(self, left: Ints, right: Ints) -> SplitTest:
        left, right = left[:_MOST_TESTED], right[:_MOST_TESTED]
        if not len(left) or not len(right):
            return NO_EVIDENCE
        both, side = self.take(np.append(left, right)), np.repeat([0, 1], [len(left), len(right)])
        reads, membership = both.reads, one_hot(side)
        paths = both._paths(membership)
        differs = np.sign(SHARES[paths[0]] - SHARES[paths[1]])
        if not (segments := np.count_nonzero(differs[segment_starts(reads.sites, differs)])):
            return NO_EVIDENCE

        blocks = np.eye(2, dtype=np.float32)[candidates.block_parity(reads)]
        gain, (score, information) = 0.0, np.zeros((2, len(side), 2))
        for rows, alt, ref, p in reads.held_out(membership, paths, paths, deal_folds(side)):
            pooled = membership.mean(axis=0) @ p
            scores = log_likelihoods(alt, ref, np.vstack([p, pooled]))
            gain += np.sum(scores[np.arange(len(rows)), side[rows]] - scores[:, 2])
            contrast, mean = (p[0] - p[1])[:, None] * blocks, pooled[:, None]
            score[rows] = alt @ (contrast * (1 - mean)) - ref @ (contrast * mean)
            information[rows] = (alt + ref) @ contrast**2
        evidence = max(float(gain) - STEP_COST * segments, 0.0)
        supported = evidence > _LEAST_EVIDENCE and _agreement(score, information) > _LEAST_AGREEMENT
        return SplitTest(evidence, supported, unmistakable=bool(segments >= _MANY_SEGMENTS))

    def _paths(self, membership: Floats) -> Ints:
        return find_paths(self.reads.sites, encode(self.reads.sums(membership)))


def _agreement(score: Floats, information: Floats) -> float:
    """The z of the correlation between (cells, 2) scores, once depth is taken out of both."""
    centred = score - information * score.sum(axis=0) / (information.sum(axis=0) + 1e-9)
    odd, even = (centred / np.sqrt(information + 0.1 * information.mean() + 1e-9)).T
    return float(odd @ even * np.sqrt(len(odd) / ((odd @ odd) * (even @ even) + 1e-30)))


@kernel
def _excess_differences(one: Floats, others: Floats, bounds: Ints) -> Floats:
    """(others,) half the chi-square of equal allele shares, less its mean and a standard error,
    summed over the chromosomes where that is positive."""
    costs = np.zeros(len(others))
    for other in range(len(others)):
        for chrom in range(len(bounds) - 1):
            excess, sites = 0.0, 0
            for site in range(bounds[chrom], bounds[chrom + 1]):
                a, b = one[0, site], one[1, site]
                c, d = others[other, 0, site], others[other, 1, site]
                margins = (a + b) * (c + d) * (a + c) * (b + d)
                if margins > 1 and a + b + c + d > 2:
                    excess += (a + b + c + d - 1) * (a * d - b * c) ** 2 / margins - 1
                    sites += 1
            costs[other] += max(excess - np.sqrt(2.0 * sites), 0.0) / 2
    return costs
