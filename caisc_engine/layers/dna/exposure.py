"""The reads that each bin of each cell should get at the cell's mean copy number.

Biases enter the model here, so that counts stay counts. Exposure is a product of a weight per bin
and a GC curve per cell, and is multiplied out only for a block of cells at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.kernels import in_blocks
from caisc_engine.core.sample import BinCounts

Answer = TypeVar("Answer")

# The arrays of a block of cells should stay in the processor's cache.
_VALUES_PER_BLOCK = 200_000
_MOST_PARTIAL_SUMS = 16
_FEWEST_BINS_FOR_GC = 50
_GC_DEGREE = 4


@dataclass(frozen=True)
class Exposure:
    bins: BinCounts
    weight: Floats
    """(bins,) float32 width, mappability and the bias that all cells share; 0 where masked."""
    basis: Floats
    """(terms, bins) float32 functions of GC; no terms without it."""
    curve: Floats
    """(cells, terms) float32 coefficients of each cell's log GC bias."""
    depth: Floats
    """(cells,) float32 factor that brings each cell's mean ratio to 1."""

    @cached_property
    def boundaries(self) -> Ints:
        return self.bins.loci.boundaries()

    @cached_property
    def core(self) -> Bools:
        """(bins,) where a cell's mean is taken: the usable autosomal bins, if there are any."""
        usable = self.weight > 0
        autosomal = usable & self.bins.loci.autosomal()
        return autosomal if autosomal.any() else usable

    @property
    def _block_rows(self) -> int:
        return max(1, _VALUES_PER_BLOCK // len(self.weight))

    def reads(self, rows: Ints) -> tuple[Floats, Floats]:
        """(rows, bins) float32 counts and exposure, both 0 where masked."""
        counts = self.bins.counts[rows]
        # Unlike a matrix product, this gives a cell the same answer in any block.
        exposure = np.einsum("ct,tb->cb", self.curve[rows], self.basis)
        np.exp(exposure, out=exposure)
        exposure *= self.weight
        exposure *= self.depth[rows, None]
        np.copyto(exposure, 0, where=np.isnan(counts))
        np.copyto(counts, 0, where=exposure == 0)
        return counts, exposure

    def in_blocks(self, work: Callable[[Ints], Answer], rows: Ints) -> list[Answer]:
        """Call `work` on blocks of these rows, on all threads."""
        return in_blocks(lambda start, stop: work(rows[start:stop]), len(rows), self._block_rows)

    def totals(self, rows: Ints) -> Floats:
        """(2, bins) the counts and the exposure of these cells together."""
        size, shape = self._block_rows, (2, len(self.weight))

        def add_up(start: int, stop: int) -> Floats:
            total = np.zeros(shape)
            for first in range(start, stop, size):
                total += [each.sum(axis=0) for each in self.reads(rows[first : first + size])]
            return total

        # A sum per block would take as much memory as the counts when a block is one long row.
        share = size * (len(rows) // (size * _MOST_PARTIAL_SUMS) + 1)
        return sum(in_blocks(add_up, len(rows), share), np.zeros(shape))


def mean_ratio(counts: Floats, exposure: Floats | Bools) -> Floats:
    """(rows,) kept above 0, so that an empty cell keeps its exposure."""
    return np.maximum(counts.sum(axis=1), 1e-3) / np.maximum(exposure.sum(axis=1), 1e-3)


def gc_basis(gc: Floats | None, usable: Bools) -> Floats:
    """(terms, bins) orthonormal polynomials of GC, flat beyond its few most extreme bins."""
    if gc is None or usable.sum() < _FEWEST_BINS_FOR_GC:
        return np.zeros((0, len(usable)), np.float32)
    clipped = np.clip(gc[usable], *np.quantile(gc[usable], [0.002, 0.998]))
    degree = min(_GC_DEGREE, len(np.unique(clipped)) - 1)
    orthonormal, _ = np.linalg.qr(np.vander(clipped - clipped.mean(), degree + 1, increasing=True))
    basis = np.zeros((degree, len(usable)), np.float32)
    basis[:, usable] = orthonormal[:, 1:].T * np.sqrt(len(clipped))
    return basis


def term_products(basis: Floats) -> Floats:
    """(bins, terms * terms) what `gc_step` weighs to get its curvature."""
    return (basis[:, None] * basis).reshape(-1, basis.shape[1]).T


def gc_step(
    counts: Floats, exposure: Floats, ratio: Floats, basis: Floats, products: Floats
) -> Floats:
    """(cells, terms) a Newton step of the Poisson regression on GC, with copy number held fixed.

    Bins above the mean are weighted down, so that an amplification cannot bend the curve.
    """
    terms = len(basis)
    damping = np.maximum(ratio, 1)
    expected = exposure * ratio / damping
    # For so small a result `@` keeps the GIL, and `dot` does not.
    gradient = np.dot(counts / damping - expected, basis.T)
    curvature = np.dot(expected, products).reshape(len(counts), terms, terms) + np.eye(terms)
    step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
    # A near-empty cell could otherwise leap to a curve that overflows.
    largest = np.abs(step) @ np.abs(basis).max(axis=1)
    return step / np.maximum(largest / 3, 1)[:, None]
