"""Cells' counts in windows, from a source that shows copy number only as a ratio.

    observed_i ~ Multinomial(depth_i, proportional to expected_{s(i)} ratio_i)

where s(i) is the cell's state, and `expected` what a diploid cell of that state would show.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from caisc_engine.copy_number.log_ratios import Grid
from caisc_engine.core.aggregate import sum_by_group
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.genome.windows import Windows

# Tuned: how far cells stray from their clone towards another, as a share of the way.
SPREAD = 0.2


@dataclass(frozen=True)
class WindowCounts:
    windows: Windows
    observed: Floats
    """(cells, windows) float32, with a Poisson's variance."""
    depth: Floats
    """(cells,) float32 sums of `observed`; 0 for a cell that was not measured."""
    state: Ints
    expected: Floats
    """(states, windows) float32. Times its state's mean ratio, a row adds up to 1."""
    grid: Grid

    def take(self, cells: Ints) -> Self:
        """-1 stands for a cell that was not measured."""
        observed, depth = self.observed[cells], self.depth[cells]
        observed[cells < 0] = depth[cells < 0] = 0
        return replace(self, observed=observed, depth=depth, state=self.state[cells])

    def over(self, baseline: Floats) -> Self:
        """Against a baseline that is this many times higher in each window."""
        return replace(self, expected=(self.expected * baseline).astype(np.float32))

    def pseudobulks(self, group: Ints, groups: int) -> Floats:
        """(groups, 2, windows) the observed and expected sums; -1 is no group."""
        states, held = len(self.expected), group >= 0
        depth = np.bincount((group * states + self.state)[held], self.depth[held], groups * states)
        sums = sum_by_group(self.observed, group, groups), depth.reshape(-1, states) @ self.expected
        return np.stack(sums, axis=1)

    def weighted_pseudobulks(self, membership: Floats) -> Floats:
        """The same for (cells, groups) shares of each cell."""
        depth = sum_by_group(membership, self.state, len(self.expected), self.depth)
        return np.stack([membership.T @ self.observed, depth.T @ self.expected], axis=1)

    def mean_ratio(self) -> Floats:
        """(windows,) of all these cells together."""
        expected = np.bincount(self.state, self.depth, len(self.expected)) @ self.expected
        return (self.observed.sum(axis=0) + 0.5) / (expected + 0.5)

    def residuals(self, ratio: Floats | float) -> Floats:
        """(cells, windows) Pearson's, about these (windows,) ratios."""
        shares = (self.expected * ratio).astype(np.float32)
        roots = np.sqrt(shares / shares.sum(axis=1, keepdims=True))[self.state]
        roots *= np.sqrt(self.depth + np.float32(1e-6))[:, None]
        return np.asarray(self.observed / roots - roots)

    def log_likelihoods(self, ratios: Floats) -> Floats:
        """(cells, profiles) for (profiles, windows) ratios, up to a constant per cell."""
        # Differences from the first profile are small enough for single precision.
        logs, totals = np.log(ratios / ratios[0]), np.log(self.expected @ ratios.T)
        totals = (totals - totals[:, :1]).astype(np.float32)
        return self.observed @ logs.T.astype(np.float32) - self.depth[:, None] * totals[self.state]

    def bounded_log_likelihoods(self, ratios: Floats) -> Floats:
        """The same, given that cells stray: the deepest favours a profile by only so many nats."""
        own = self.log_likelihoods(ratios)
        spread = SPREAD**2 * self.apart(ratios)[own.argmax(axis=1)] * self.depth[:, None]
        return np.asarray((own - own.max(axis=1, keepdims=True)) / np.hypot(1, spread))

    def apart(self, ratios: Floats) -> Floats:
        """(profiles, profiles) squared distances, in units of one molecule's noise."""
        shares = ratios * self.expected.mean(axis=0)
        roots = np.sqrt(shares / shares.sum(axis=1, keepdims=True))
        return np.asarray(8 * (1 - roots @ roots.T).clip(0), np.float32)
