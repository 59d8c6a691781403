"""Distances between cells' fitted profiles, and Xu et al.'s criterion on them."""

import numpy as np

from caisc_engine.clustering.pairwise import Pairwise
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.sample import Distances
from caisc_engine.dna.fits import CellFits
from caisc_engine.results.dna import GroupDistances

# Above this ratio, an amplified bin would count for more than a chromosome arm.
_HIGHEST_RATIO = 4.0
_MOST_WINDOWS = 1000
# Means over all pairs are taken on an even sample of at most this many cells.
_CELLS_FOR_MEANS = 2000


def cell_distances(fits: CellFits, rows: Ints | None = None) -> Distances:
    """Root mean square differences of ratio among these rows, or else all usable cells."""
    rows = fits.usable_rows() if rows is None else rows
    names = [fits.bins.cells[row] for row in rows]
    return Pairwise.euclidean(_profiles(fits, rows)).named(names)


def group_distances(fits: CellFits, group: Ints) -> GroupDistances:
    """Mean distances within and between groups. `group` is (cells,), and 0 for none."""
    rows = np.intersect1d(fits.usable_rows(), np.flatnonzero(group))
    rows = rows[:: len(rows) // _CELLS_FOR_MEANS + 1]
    values = cell_distances(fits, rows).values
    same = group[rows, None] == group[rows]
    between, within = values[~same], values[same & ~np.eye(len(rows), dtype=bool)]
    return GroupDistances(
        within=float(within.mean()) if within.size else None,
        between=float(between.mean()) if between.size else None,
    )


def _profiles(fits: CellFits, rows: Ints) -> Floats:
    """(rows, windows) centred ratios, scaled so that Euclidean distance is a root mean square."""
    windows = fits.expected.windows(_MOST_WINDOWS)
    sizes = np.add.reduceat(fits.usable_bins(), windows, dtype=np.int32)

    def window_means(block: Ints) -> Floats:
        ratio = fits.ratio[block]
        seen = np.add.reduceat(~np.isnan(ratio), windows, axis=1, dtype=np.float32)
        totals = np.add.reduceat(np.fmax(np.minimum(ratio, _HIGHEST_RATIO), 0), windows, axis=1)
        return totals / np.where(seen > 0, seen, np.nan)

    means = np.vstack([np.empty((0, len(windows))), *fits.expected.in_blocks(window_means, rows)])
    # Where a cell is masked it is taken to be like the others.
    means -= np.nansum(means, axis=0) / np.maximum(np.isfinite(means).sum(axis=0), 1)
    return np.nan_to_num(means, copy=False) * np.sqrt(sizes / sizes.sum())
