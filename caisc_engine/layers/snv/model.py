"""A layer of allele counts.

Transcription is bursty, so a hundred reads of one allele say little more than three. What counts
is whether a covered cell shows a variant's rarer allele at all. A clone has one rate per variant,
the share of its covered cells that do, and two clones differ where one of them lacks the allele.
Depth and dropout move the rates too, but never to nothing.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from caisc_engine.clustering.mixture.model import (
    NO_EVIDENCE,
    Joins,
    SplitTest,
    node_sums,
    split_entropy,
)
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.components import (
    MOST_COMPONENTS,
    components,
    leading_eigenvectors,
    random_signs,
)
from caisc_engine.core.kernels import for_each, kernel, vector_kernel

# What variants must earn, in nats, beyond the cost of saying which cell is on which side.
MARGIN = 5.0

_PRIOR_DETECTIONS = 1.0  # how far a clone's rate leans on its parent's
_LOWEST_RATE = 0.003  # stray molecules and errors show any allele now and then
_SHARES_THAT_DIFFER = np.geomspace(1e-4, 0.7, 12, dtype=np.float32)
# The rate among cells that lack an allele over that among its carriers, and the chance of each.
_LEAKS = ((0.01, 0.8), (0.1, 0.2))


@dataclass(frozen=True)
class DetectionModel:
    detected: csr_array
    """(cells, variants) float32 probability that the allele is there, stored where covered."""
    unlisted: Floats
    """(cells,) float32 misses to assume at every variant, in a call set that kept none."""
    locus: Ints
    """(variants,) variants of one locus may sit on the same reads, and count as one."""
    prior: Floats
    """(variants,) float32 from 0 to 1: how likely it is, beforehand, to differ between clones."""
    base_rate: Floats
    """(variants,) float32 rate in the whole sample."""

    @classmethod
    def of_sample(
        cls, detected: csr_array, unlisted: Floats, locus: Ints, prior: Floats
    ) -> "DetectionModel":
        layer = cls(detected, unlisted, locus, prior, np.empty(0))
        return replace(layer, base_rate=_rate(layer._pool_all(np.arange(len(unlisted)))))

    @property
    def present(self) -> Bools:
        return np.diff(self.detected.indptr) > 0

    def take(self, rows: Ints) -> "DetectionModel":
        return replace(self, detected=self.detected[rows], unlisted=self.unlisted[rows])

    def projections(self) -> list["DetectionModel"]:
        return [self]

    def embed(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        cells, variant = self.detected.shape[0], self.detected.indices
        pool = self._pool_all(np.arange(cells))
        rate = _rate(pool)
        scale = np.sqrt(
            self._enrichment(pool) / (rate * (1 - rate) + 2 / (pool[1] + 1) + 0.005),
            dtype=np.float32,
        )
        listed = (self.detected.data - rate[variant]) * scale[variant]
        row = np.repeat(np.arange(cells), np.diff(self.detected.indptr))
        length = np.sqrt(np.bincount(row, listed**2, cells))
        # Equal lengths keep deep cells from leading; the floor keeps shallow ones small.
        weight = (1 / np.maximum(length, max(np.median(length) / 2, 1e-6))).astype(np.float32)
        listed *= weight[row]
        residuals, absent = self._with_values(listed), (self.unlisted * weight, rate * scale)
        # A well-covered variant's own variance would pass for a component, so leave that out.
        own = np.bincount(variant, listed**2, len(rate)).astype(np.float32)[:, None]

        def project(loadings: Floats) -> Floats:
            return np.asarray(residuals @ loadings - np.outer(absent[0], absent[1] @ loadings))

        def covariance(loadings: Floats) -> Floats:
            scores = project(loadings)
            return np.asarray(
                residuals.T @ scores - np.outer(absent[1], absent[0] @ scores) - own * loadings
            )

        sizes, loadings = leading_eigenvectors(covariance, len(rate), MOST_COMPONENTS, rng)
        scores = project(loadings)
        residuals.data *= random_signs(len(listed), rng)
        noise = leading_eigenvectors(
            lambda x: residuals.T @ (residuals @ x) - own * x, len(rate), 4, rng
        )
        return components(scores, sizes, noise[0])

    def statistics(self, membership: Floats) -> Floats:
        return self._pool_rows(np.arange(len(membership)), membership)

    def merge_costs(self, one: Floats, others: Floats) -> Floats:
        return _excess_chi_square(one, others)

    def log_likelihoods(self, membership: Floats, joins: Joins, fold: Ints) -> Floats:
        alone = np.column_stack(np.diag_indices(membership.shape[1]))
        return self.doublet_log_likelihoods(membership, joins, fold, alone)

    def doublet_log_likelihoods(
        self, membership: Floats, joins: Joins, fold: Ints, pairs: Ints
    ) -> Floats:
        folds = [np.flatnonzero(fold == number) for number in range(fold.max() + 1)]
        own = for_each(lambda rows: self._pool_rows(rows, membership), folds)
        pools = np.sum(own, axis=0)
        left, right = np.array(joins).T
        whole = node_sums(pools, joins)
        priors = np.array([self._compare(whole[a], whole[b])[1] for a, b in joins])
        scores = np.empty((len(membership), len(pairs)), np.float32)

        def score_fold(number: int) -> None:
            sums = node_sums(np.maximum(pools - own[number], 0), joins)
            odds = priors * np.exp(np.minimum(_log_bayes_factors(sums[left], sums[right]), 30))
            rates = _clone_rates(sums, np.array(joins), odds / (1 - priors + odds))
            rates = rates[pairs].mean(axis=1).T.copy()
            for_miss, rows = np.log(1 - rates), folds[number]
            scores[rows] = _sum_entries(rows, *self._entries(), np.log(rates) - for_miss, for_miss)
            scores[rows] += np.outer(self.unlisted[rows], for_miss.sum(axis=0, dtype=np.float64))

        for_each(score_fold, range(len(folds)))
        return scores

    def test_split(self, left: Ints, right: Ints) -> SplitTest:
        present = self.present
        left, right = left[present[left]], right[present[right]]
        if min(len(left), len(right)) < 2:
            return NO_EVIDENCE
        evidence = self._compare(self._pool_all(left), self._pool_all(right))[0]
        cost = split_entropy(len(left), len(right))
        by_locus = np.zeros(self.locus.max() + 1, np.float32)
        np.maximum.at(by_locus, self.locus, evidence)
        against = float(np.minimum(evidence, 0).sum())
        # No locus earns more than the labels cost, so it takes two to make a clone.
        earned = np.minimum(by_locus, cost).sum() + against - cost
        return SplitTest(max(0.0, float(by_locus.sum()) + against), bool(earned > MARGIN))

    def _compare(self, left: Floats, right: Floats) -> tuple[Floats, Floats]:
        """Per variant, the nats for two clones against one, and its prior of marking them."""
        factors = _log_bayes_factors(left, right)
        capped = np.minimum(factors, 30)
        # How many variants differ is not known, so take the share that explains them best.
        priors = np.minimum(_SHARES_THAT_DIFFER[:, None] * self._enrichment(left + right), 0.7)
        nats = np.log(1 + priors * np.expm1(capped))
        best = nats.sum(axis=1).argmax()
        return nats[best] + factors - capped, priors[best]

    def _enrichment(self, pool: Floats) -> Floats:
        """A variant that these cells alone show is likelier to divide them than one that all do."""
        return self.prior * np.clip(pool[0] / (pool[1] * self.base_rate + 0.5), 1, 20)

    def _pool_all(self, rows: Ints) -> Floats:
        return self._pool_rows(rows, np.ones((len(self.unlisted), 1), np.float32))[0]

    def _entries(self) -> tuple[Ints, Ints, Floats]:
        return self.detected.indptr, self.detected.indices, self.detected.data

    def _with_values(self, data: Floats) -> csr_array:
        return csr_array(
            (data, self.detected.indices, self.detected.indptr), shape=self.detected.shape
        )

    def _pool_rows(self, rows: Ints, membership: Floats) -> Floats:
        """(clusters, 2, variants) the cells that show the allele, and those that could."""
        pools = _pool_entries(rows, *self._entries(), membership, self.detected.shape[1])
        pools[:, 1] += (self.unlisted[rows] @ membership[rows])[:, None]
        return pools


def _rate(pool: Floats) -> Floats:
    return pool[0] / np.maximum(pool[1], 1e-6)


def _log_bayes_factors(left: Floats, right: Floats) -> Floats:
    """(..., variants) for one side lacking the allele, against one rate for both."""
    hits, cells, other_hits, other_cells = *np.moveaxis(left, -2, 0), *np.moveaxis(right, -2, 0)
    leads = hits * other_cells >= other_hits * cells
    both, all_cells = hits + other_hits, cells + other_cells
    many, carriers = np.where(leads, hits, other_hits), np.where(leads, cells, other_cells)
    few, others = both - many, all_cells - carriers
    # Even the side that lacks an allele shows it in a few stray or misplaced cells.
    clean, leaky = (
        few * np.log(leak * (many + 1) / (carriers + 2))
        + (others - few) * np.log(1 - leak * (many + 1) / (carriers + 2))
        + math.log(chance / 2)
        for leak, chance in _LEAKS
    )
    lacking = np.maximum(clean, leaky) + np.log(1 + np.exp(-np.minimum(np.abs(clean - leaky), 30)))
    factors = _log_marginal(many, carriers) + lacking - _log_marginal(both, all_cells)
    return np.where((np.minimum(cells, other_cells) > 0.01) & (both > 0.5), factors, 0)


def _log_marginal(hits: Floats, cells: Floats) -> Floats:
    """Of these detections at any rate: log Beta(hits + 1, misses + 1), by Burnside's formula."""
    detected, missed, total = hits + 0.5, np.maximum(cells - hits, 0) + 0.5, cells + 1.5
    entropy = detected * np.log(detected / total) + missed * np.log(missed / total)
    return np.asarray(entropy - np.log(total / (2 * math.pi * math.e)) / 2)


@vector_kernel
def _excess_chi_square(one: Floats, others: Floats) -> Floats:
    """(others,) half the chi-square of each variant above 2, which noise seldom passes."""
    costs = np.zeros(len(others))
    for other in range(len(others)):
        total = np.float32(0)
        for variant in range(one.shape[1]):
            a, n = one[0, variant], one[1, variant]
            b, m = others[other, 0, variant], others[other, 1, variant]
            spread = n * m * (a + b + np.float32(0.5)) * (n + m - a - b + np.float32(0.5))
            chi_square = (a * m - b * n) ** 2 * (n + m) / (spread + np.float32(1e-6))
            total += max(chi_square - np.float32(2), np.float32(0))
        costs[other] = total / 2
    return costs


@vector_kernel
def _clone_rates(sums: Floats, joins: Ints, differs: Floats) -> Floats:
    """(clusters, variants). A clone keeps its parent's rate unless the variant differs there."""
    rates = np.empty((len(sums), sums.shape[2]), np.float32)
    for variant in range(sums.shape[2]):
        rates[-1, variant] = (sums[-1, 0, variant] + 0.25) / (sums[-1, 1, variant] + 0.5)
    prior, lowest = np.float32(_PRIOR_DETECTIONS), np.float32(_LOWEST_RATE)
    for join in range(len(joins) - 1, -1, -1):
        parent = rates[len(joins) + 1 + join]
        for child in joins[join]:
            for variant in range(len(parent)):
                own = (sums[child, 0, variant] + prior * parent[variant]) / (
                    sums[child, 1, variant] + prior
                )
                rate = parent[variant] + differs[join, variant] * (own - parent[variant])
                rates[child, variant] = min(max(rate, lowest), np.float32(1) - lowest)
    return rates[: len(joins) + 1]


@kernel
def _pool_entries(
    rows: Ints, indptr: Ints, indices: Ints, detected: Floats, membership: Floats, variants: int
) -> Floats:
    pools = np.zeros((membership.shape[1], 2, variants), np.float32)
    for row in rows:
        for cluster in range(membership.shape[1]):
            weight = membership[row, cluster]
            if weight == 0:
                continue
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                variant = np.uint32(indices[entry])
                pools[cluster, 0, variant] += weight * detected[entry]
                pools[cluster, 1, variant] += weight
    return pools


@vector_kernel
def _sum_entries(
    rows: Ints, indptr: Ints, indices: Ints, detected: Floats, log_odds: Floats, for_miss: Floats
) -> Floats:
    scores = np.zeros((len(rows), log_odds.shape[1]), np.float32)
    for cell in range(len(rows)):
        for entry in range(np.uint64(indptr[rows[cell]]), np.uint64(indptr[rows[cell] + 1])):
            variant = np.uint32(indices[entry])
            for cluster in range(scores.shape[1]):
                scores[cell, cluster] += (
                    detected[entry] * log_odds[variant, cluster] + for_miss[variant, cluster]
                )
    return scores
