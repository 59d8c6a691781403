"""Distances between cells' fitted profiles."""

import numpy as np

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.pairwise import Pairwise
from caisc_engine.genome.windows import Windows
from caisc_engine.layers.dna.fits import CellFits

# Above this ratio, an amplified bin would count for more than a chromosome arm.
_HIGHEST_RATIO = 4.0
_MOST_WINDOWS = 1000


def cell_distances(fits: CellFits, rows: Ints) -> Pairwise:
    """Root mean square differences of ratio."""
    return Pairwise.euclidean(_profiles(fits, rows))


def _profiles(fits: CellFits, rows: Ints) -> Floats:
    """(rows, windows) centred ratios, scaled so that Euclidean distance is a root mean square."""
    windows = Windows.of(fits.expected.bins.loci, _MOST_WINDOWS)
    sizes = windows.sums(fits.usable_bins())

    def window_means(block: Ints) -> Floats:
        ratio = fits.ratio[block]
        seen = windows.sums(~np.isnan(ratio))
        totals = windows.sums(np.fmax(np.minimum(ratio, _HIGHEST_RATIO), 0))
        return totals / np.where(seen > 0, seen, np.nan)

    means = np.vstack([np.empty((0, len(windows))), *fits.expected.in_blocks(window_means, rows)])
    # Where a cell is masked it is taken to be like the others.
    means -= np.nansum(means, axis=0) / np.maximum(np.isfinite(means).sum(axis=0), 1)
    return np.nan_to_num(means, copy=False) * np.sqrt(sizes / sizes.sum())
