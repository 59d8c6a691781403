"""Whether two groups of n cells are two clouds, and not one that a search has cut.

Regress each cell's side on the first r principal components of both groups together. With R^2 the
share that is explained when each cell is left out in turn, two Gaussians gain

    -n/2 log(1 - R^2) - n H(p) - (r + 1)/2 log n

nats over one, where H(p) is the entropy of the sides. The components are found without the sides,
so a search cannot tilt them. The best cut of a Gaussian has R^2 = 2/pi and that of an even spread
3/4, so the first two terms sum to 0 at most for a continuum, and grow with n for two clouds.
"""

import numpy as np

from caisc_engine.clustering.mixture.model import split_entropy
from caisc_engine.core.arrays import Bools, Floats
from caisc_engine.core.components import principal_axes

# Conventional: the most components, and the cells that each needs.
_COMPONENTS, _CELLS_PER_COMPONENT = 10, 4
# Tuned: a cell is drawn in to this many times the median distance from the mean, so that odd cells
# do not use up the components.
_LONGEST = 1.5


def two_cloud_gain(values: Floats, left: Bools, seed: int) -> float:
    """The gain at the best r, for (cells, features) values and each cell's side."""
    cells, size = len(left), int(left.sum())
    count = min(_COMPONENTS, max(1, cells // _CELLS_PER_COMPONENT))
    values = values - values.mean(axis=0)
    lengths = np.linalg.norm(values, axis=1, keepdims=True) + 1e-20
    values = values * np.minimum(1, _LONGEST * np.median(lengths) / lengths)
    values -= values.mean(axis=0)
    axes = principal_axes(values.T, count, np.random.default_rng(seed))[1]
    side = left - size / cells
    residuals = side[:, None] - np.cumsum(axes * (side @ axes), axis=1)
    # A cell with an event of its own makes a component, and says nothing of the others.
    leverage = np.minimum(np.cumsum(axes**2, axis=1), 1 - 1e-6)
    unexplained = np.minimum((residuals / (1 - leverage)) ** 2, 1).sum(axis=0) / (side @ side)
    parameters = np.arange(2, axes.shape[1] + 2)
    gains = -cells / 2 * np.log(unexplained.clip(1e-6, 1)) - parameters / 2 * np.log(cells)
    return float(gains.max()) - split_entropy(size, cells - size)
