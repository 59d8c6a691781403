"""What the DNA stage hands to the clustering, the description of clones and the exports."""

from dataclasses import dataclass

import numpy as np

from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.sample import BinCounts
from caisc_engine.layers.dna.exposure import Exposure


@dataclass(frozen=True)
class CellFits:
    """Each cell fitted alone. Rows follow `bins.cells`."""

    bins: BinCounts
    ratio: Floats
    """(cells, bins) float32 fitted copy number over the cell's autosomal mean.

    NaN where masked, and throughout a low-quality cell.
    """
    dispersion: Floats
    """(cells,) the variance of a count over its mean, waves included; 1 is Poisson."""
    low_quality: dict[int, str]
    """Why a cell is unusable, by row."""
    drift: float
    """The relative error of a cell's level that no depth averages away."""
    expected: Exposure
    starts: Ints
    """(cells, bins / 8) packed bits: where the segments of `ratio` start."""
    candidates: Ints
    """Likewise, those and every step of the total-variation fit, however weak."""
    converged: Bools
    """(cells,) false where ADMM stopped at its limit of iterations."""
    is_reference: Bools
    """(cells,) true for the usable cells that are named as normal."""

    def usable_bins(self) -> Bools:
        """(bins,) false for a bin that is masked in every cell."""
        return self.expected.weight > 0

    def usable_rows(self) -> Ints:
        """The rows of the cells that are not of low quality."""
        return np.delete(np.arange(len(self.ratio)), list(self.low_quality))

    def unpack(self, bits: Ints) -> Bools:
        """Rows of `starts` or `candidates` as (rows, bins)."""
        return np.unpackbits(bits.view(np.uint8), axis=1, count=self.ratio.shape[1]).view(bool)
