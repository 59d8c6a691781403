"""The likelihood of a cell's molecules in windows, given its clone.

    observed_i ~ Multinomial(depth_i, proportional to expected_{s(i)} ratio_c)

Two clones have the same ratios except in the segments that the HMM finds between them, so a cell
type, which moves scattered windows, cannot pull cells apart. A state may favour some clones, as
far as the states differ in their clones by more than chance.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import gammaln

from caisc_engine.clustering.mixture.model import Joins, SplitTest, node_sums
from caisc_engine.copy_number.log_ratios import (
    FINE_LEVELS,
    Segmentation,
    between,
    lagged_products,
    log_ratios_of,
)
from caisc_engine.copy_number.window_counts import SPREAD, WindowCounts
from caisc_engine.core.aggregate import others_in_group, sum_by_group
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.components import MOST_COMPONENTS, components, principal_axes, random_signs
from caisc_engine.core.kernels import in_blocks
from caisc_engine.genome.windows import Windows
from caisc_engine.layers.expression.candidates import candidate_splits
from caisc_engine.layers.expression.splits import test_split

# Conventional: how many cells' worth of belief a state's shares of clones may start from.
_CONCENTRATIONS = np.array([1.0, 4, 16, 64, 1000])
# Tuned: singlets' standard deviation along the line between two clones is widened by this.
_TAILS, _ONE_SIGMA = 1.2, 0.68
_WINDOWS_PER_BLOCK = 4


@dataclass(frozen=True)
class ExpressionModel:
    counts: WindowCounts
    """A cell that the layer lacks has no depth."""
    tumour: Floats
    """(windows,) the log ratios of the tumour's RNA, of which any droplet may hold some."""

    @classmethod
    def of(cls, counts: WindowCounts, cells: Ints, is_tumour: Bools) -> Self:
        """For some of the cells of `counts`, among which -1 is one that it lacks."""
        ratios = log_ratios_of(counts.pseudobulks(is_tumour - 1, 1)[0], counts.grid)
        return cls(counts.take(cells), Segmentation.of(ratios, FINE_LEVELS).profile)

    @cached_property
    def present(self) -> Bools:
        return self.counts.depth > 0

    def take(self, rows: Ints) -> Self:
        return replace(self, counts=self.counts.take(rows))

    def projections(self) -> list[Self]:
        return []

    def embed(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Blocks of windows hold nearly all of an event, and only their share of the noise."""
        windows, depth = self.counts.windows, self.counts.depth
        blocks = Windows.of(windows.loci, len(windows) // _WINDOWS_PER_BLOCK)
        ratio, scale = self.counts.mean_ratio(), np.sqrt(blocks.sizes, dtype=np.float32)
        residuals = np.empty((len(depth), len(blocks)), np.float32)

        def fill(start: int, stop: int) -> None:
            some = self.counts.take(np.arange(start, stop))
            residuals[start:stop] = blocks.sums(some.residuals(ratio)) / scale

        in_blocks(fill, len(depth), 1024)
        sizes, axes = principal_axes(residuals, MOST_COMPONENTS, rng)
        scores = residuals @ axes / np.sqrt(np.maximum(depth, np.median(depth) / 2) + 1)[:, None]
        residuals *= random_signs(residuals.shape, rng)
        return components(scores, sizes, principal_axes(residuals, 4, rng)[0])

    def statistics(self, membership: Floats) -> Floats:
        """(clusters, 3, windows) observed and expected molecules, and cells."""
        sums = self.counts.weighted_pseudobulks(membership)
        cells = np.broadcast_to((self.present @ membership)[:, None, None], sums[:, :1].shape)
        return np.concatenate([sums, cells], axis=1)

    def merge_costs(self, one: Floats, others: Floats) -> Floats:
        """The part of the squared difference that neighbouring windows share."""
        one, others = one + 0.5, others + 0.5
        share = (one[0] + others[:, 0]) / (one[2] + others[:, 2])
        difference = np.log(one[0] * others[:, 1] / (one[1] * others[:, 0]))
        difference -= (np.vecdot(difference, share) / share.sum(axis=1))[:, None]
        z = difference * np.sqrt(share)
        return np.asarray(lagged_products(z) / (2 / one[2, 0] + 2 / others[:, 2, 0]))

    def log_likelihoods(self, membership: Floats, joins: Joins, fold: Ints) -> Floats:
        scores = self._state_odds(membership)
        for rows, counts, ratios in self._held_out(membership, joins, fold):
            scores[rows] += counts.bounded_log_likelihoods(ratios)
        return scores

    def doublet_log_likelihoods(
        self, membership: Floats, joins: Joins, fold: Ints, pairs: Ints
    ) -> Floats:
        """Cells of one clone spread towards another, so a mixture gains only so much on them."""
        scores, apart = np.empty((2, len(fold), len(pairs)), np.float32)
        for rows, counts, ratios in self._held_out(membership, joins, fold):
            ratios = ratios / (ratios @ counts.expected.mean(axis=0))[:, None]
            scores[rows] = counts.log_likelihoods(ratios[pairs].mean(axis=1))
            apart[rows] = np.outer(counts.depth, counts.squared_distances(ratios)[*pairs.T])
        cells, mixed = np.arange(len(fold)), pairs[:, 0] != pairs[:, 1]
        nearest = np.where(mixed, scores, -np.inf).argmax(axis=1)
        # A cell's place on the line from its likelier clone, at 0, to the other, at 1.
        distance, alone = apart[cells, nearest] + 1e-6, scores[:, ~mixed]
        place = 0.5 - abs(np.diff(alone[cells[:, None], pairs[nearest]])[:, 0]) / distance
        seen = np.quantile(place[self.present] ** 2, _ONE_SIGMA) if self.present.any() else 0
        spread = min(_TAILS**2 * seen, SPREAD**2)
        return scores / (1 + spread * distance)[:, None]

    def _held_out(
        self, membership: Floats, joins: Joins, fold: Ints
    ) -> Iterator[tuple[Ints, WindowCounts, Floats]]:
        """Each fold's cells, their counts, and the other folds' (clusters, windows) ratios."""
        folds = [np.flatnonzero(fold == number) for number in range(fold.max() + 1)]
        parts = [self.take(rows) for rows in folds]
        own = np.stack([x.statistics(membership[r]) for x, r in zip(parts, folds, strict=True)], 1)
        whole = own.sum(axis=1, keepdims=True)
        ratios = self._ratios(node_sums(np.concatenate([whole, whole - own], axis=1), joins), joins)
        return zip(folds, (part.counts for part in parts), ratios, strict=True)

    def _ratios(self, sums: Floats, joins: Joins) -> Floats:
        """(folds, clusters, windows) from (nodes, 1 + folds, 3, windows) statistics.

        Segments are found in all cells, and their levels without each fold.
        """
        observed, expected = sums[:, :, 0].clip(0) + 0.5, sums[:, :, 1].clip(0) + 0.5
        plain, clusters = observed / expected, len(joins) + 1
        ratios = np.empty_like(plain[:, 1:])
        ratios[-1] = plain[-1, 1:]
        for node, (left, right) in reversed(list(enumerate(joins, clusters))):
            whole = between(sums[left, 0, :2], sums[right, 0, :2], self.counts.grid)
            contrast = Segmentation.of(whole, FINE_LEVELS)
            weight = contrast.ratios.weights(contrast.profile)
            logs = np.log(plain[left, 1:] / plain[right, 1:]) - (
                whole.values - contrast.ratios.values
            )
            levels = np.add.reduceat(logs * weight, contrast.starts, axis=1)
            levels *= (contrast.levels != 0) / np.add.reduceat(weight, contrast.starts)
            factor = np.exp(levels).repeat(contrast.sizes, axis=1)
            share = observed[left, 1:] / (observed[left, 1:] + observed[right, 1:])
            ratios[right] = ratios[node] * (1 - share + share / factor)
            ratios[left] = ratios[right] * factor
        return ratios[:clusters].swapaxes(0, 1)

    def _state_odds(self, membership: Floats) -> Floats:
        """(cells, clusters) how much likelier each cluster is in the rest of a cell's state."""
        state, held = self.counts.state, membership * self.present[:, None]
        cells = sum_by_group(held, state, len(self.counts.expected))
        shares = (cells.sum(axis=0) + 0.5) / (cells.sum() + 0.5 * cells.shape[1])
        prior = _CONCENTRATIONS[:, None, None] * shares
        fit = (gammaln(cells + prior) - gammaln(prior)).sum(axis=2)
        fit -= gammaln(cells.sum(axis=1) + prior.sum(axis=2)) - gammaln(prior.sum(axis=2))
        others = others_in_group(held, state) + prior[fit.sum(axis=1).argmax()]
        return (np.log(others / shares) * self.present[:, None]).astype(np.float32)

    def test_split(self, left: Ints, right: Ints) -> SplitTest:
        return test_split(self.counts, self.tumour, left, right)

    def candidate_splits(self) -> Iterator[Ints]:
        return candidate_splits(self.counts)
