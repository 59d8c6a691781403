"""What the mixture asks of a layer's model. It knows nothing else about the evidence.

Cell i belongs to clone c with probability proportional to pi_c times the product, over layers, of
the likelihood of its data under that clone's profile. A layer that cannot tell two clones apart
adds the same to both, so the layers need no weights.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from caisc_engine.core.arrays import Bools, Floats, Ints

# Conventional. A cell is always scored against profiles that were fitted without its fold.
FOLDS = 10

# Joins of clusters, the first join first. Join j of k clusters makes node k + j.
Joins = list[tuple[int, int]]


@dataclass(frozen=True)
class SplitTest:
    """What one layer says of two groups of cells."""

    evidence: float
    """The nats gained by telling the groups apart, as far as the difference looks genetic."""
    supported: bool
    """Whether the groups are different clones on this layer's evidence alone."""
    chance: float | None = None
    """That another sample of these cells would support the split, if the layer can tell."""
    unmistakable: bool = False
    """Whether they differ in more places than a few cells could share by chance."""

    @property
    def repeatability(self) -> float:
        return float(self.supported) if self.chance is None else self.chance


NO_EVIDENCE = SplitTest(0.0, False)


class Model(Protocol):
    """One layer's likelihood, with a row for every cell; a cell that it lacks has an empty row."""

    @property
    def present(self) -> Bools:
        """(cells,) true for the cells that have this evidence."""

    def take(self, rows: Ints) -> Self:
        """The same model for some of the cells."""

    def projections(self) -> list[Self]:
        """The data at each resolution that is worth embedding and cutting, the most promising
        first."""

    def embed(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Unit-variance scores (cells, r), and each one's variance over the most that noise has."""

    def candidate_splits(self) -> Iterable[Ints]:
        """Halvings of the cells that the layer finds in its own way, the most promising first.

        Those of a model with `projections` are rough, and are refined before they are tested.
        """

    def statistics(self, membership: Floats) -> Floats:
        """(clusters, ...) sufficient statistics, which add up when clusters merge."""

    def merge_costs(self, one: Floats, others: Floats) -> Floats:
        """(others,) the genetic difference, in nats, between one cluster and each other."""

    def log_likelihoods(self, membership: Floats, joins: Joins, fold: Ints) -> Floats:
        """(cells, clusters) up to a constant per cell, each from the cells of the other folds."""
        alone = np.column_stack(np.diag_indices(membership.shape[1]))
        return self.doublet_log_likelihoods(membership, joins, fold, alone)

    def doublet_log_likelihoods(
        self, membership: Floats, joins: Joins, fold: Ints, pairs: Ints
    ) -> Floats:
        """(cells, pairs) the same for an even mixture of each pair of clusters, (pairs, 2).

        A cluster paired with itself is that cluster alone. A doublet's membership is all zero.
        """

    def test_split(self, left: Ints, right: Ints) -> SplitTest:
        """Whether two groups of cells differ as clones do."""


def node_sums(statistics: Floats, joins: Joins) -> Floats:
    """Extend the clusters' statistics, along the first axis, with those of each join."""
    sums = np.concatenate([statistics, np.empty_like(statistics[: len(joins)])])
    for node, (left, right) in enumerate(joins, len(statistics)):
        sums[node] = sums[left] + sums[right]
    return sums


def split_entropy(left: int, right: int) -> float:
    """Entropy of a two-way split, n H(p), in nats. Its log likelihood ratio must exceed this."""
    total = left + right
    return float(left * np.log(total / left) + right * np.log(total / right))
