"""What the search for clones asks of a layer. It knows nothing else about the evidence."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from caisc_engine.core.arrays import Bools, Floats, Ints

# A cell is always scored against profiles that were fitted without its fold.
FOLDS = 10

# Joins of clusters, the first join first. Join j of k clusters makes node k + j.
Joins = list[tuple[int, int]]


@dataclass(frozen=True)
class Verdict:
    """What one layer says of two groups of cells."""

    evidence: float
    """The nats gained by telling the groups apart, as far as the difference looks genetic."""
    supported: bool
    """Whether the groups are different clones on this layer's evidence alone."""


NO_EVIDENCE = Verdict(0.0, False)


class Layer(Protocol):
    """One kind of evidence, with a row for every cell; a cell that lacks it has an empty row."""

    @property
    def present(self) -> Bools:
        """(cells,) true for the cells that have this evidence."""

    def take(self, rows: Ints) -> Self:
        """The same layer for some of the cells."""

    def sketches(self) -> list[Self]:
        """The layer at each resolution that is worth embedding, the most promising first."""

    def embed(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Unit-variance scores (cells, r), and each one's variance over the most that noise has."""

    def pool(self, membership: Floats) -> Floats:
        """(clusters, ...) sums that add up when clusters merge."""

    def merge_costs(self, one: Floats, others: Floats) -> Floats:
        """(others,) the genetic difference, in log-likelihood, between one pool and each other."""

    def log_likelihoods(self, membership: Floats, joins: Joins, fold: Ints) -> Floats:
        """(cells, clusters) up to a constant per cell, each from the cells of the other folds."""

    def judge(self, left: Ints, right: Ints) -> Verdict:
        """Whether two groups of cells differ as clones do."""


def node_sums(pools: Floats, joins: Joins) -> Floats:
    """Extend the clusters' sums, along the first axis, with those of each join."""
    sums = np.concatenate([pools, np.empty_like(pools[: len(joins)])])
    for node, (left, right) in enumerate(joins, len(pools)):
        sums[node] = sums[left] + sums[right]
    return sums


def cost_of_labels(left: int, right: int) -> float:
    """The nats that it takes to say which side each cell is on: what a split must earn back."""
    total = left + right
    return float(left * np.log(total / left) + right * np.log(total / right))
