"""Hierarchical clustering as R does it, and what can be read from the trees."""

from itertools import combinations

import numpy as np

from caisc_engine.clustering.outcome import Dendrogram
from caisc_engine.clustering.pairwise import MOST_PAIRWISE_CELLS, Pairwise
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.kernels import in_blocks, kernel, vector_kernel
from caisc_engine.model import LayerName
from caisc_engine.params.clustering import Linkage
from caisc_engine.results.clustering import Concordance


def agglomerate(distances: Pairwise, linkage: Linkage) -> Floats:
    """SciPy's linkage matrix. `distances` is used up, to spare a copy of it."""
    from scipy.cluster.hierarchy import linkage as scipy_linkage

    pairs = distances.condensed
    if not len(pairs):
        return np.empty((0, 4))
    # Z-scored distances are negative; no linkage but ward.D2 can tell a shift.
    pairs -= distances.extremes()[0]
    if linkage == "ward.D":
        # SciPy's ward is R's ward.D2, which squares its input and roots its heights.
        tree: Floats = scipy_linkage(np.sqrt(pairs, out=pairs), "ward")
        tree[:, 2] **= 2
        return tree
    return np.asarray(scipy_linkage(pairs, "ward" if linkage == "ward.D2" else linkage))


@kernel
def cut(tree: Floats, k: int) -> Ints:
    """(leaves,) labels from 0 after undoing the last k - 1 merges, even among tied heights."""
    leaves = len(tree) + 1
    label = np.zeros(2 * leaves - 1, np.int64)
    for merge in range(leaves - 2, -1, -1):
        undone = leaves - 1 - merge
        label[int(tree[merge, 0])] = label[leaves + merge]
        label[int(tree[merge, 1])] = undone if undone < k else label[leaves + merge]
    return label[:leaves]


def by_falling_size(labels: Ints) -> Ints:
    """Renumber from 1, the largest cluster first; equal sizes keep the order of first members."""
    _, first, inverse, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first, -sizes)))[inverse] + 1


def concordance(trees: dict[LayerName, Dendrogram]) -> list[Concordance]:
    return [
        Concordance(layers=[one, other], cophenetic=_cophenetic_r(trees[one], trees[other]))
        for one, other in combinations(trees, 2)
    ]


def _cophenetic_r(one: Dendrogram, other: Dendrogram) -> float | None:
    """Pearson's r between merge heights over the pairs of cells that both trees hold."""
    both = (one.leaf >= 0) & (other.leaf >= 0)
    if both.sum() < 3:
        return None
    (rank, gaps), (other_rank, other_gaps) = _leaf_order(one.linkage), _leaf_order(other.linkage)
    places = np.array([rank[one.leaf[both]], other_rank[other.leaf[both]]])
    # The sum is over pairs, so a very large sample is thinned evenly along the trees.
    places = places[:, np.lexsort(places)[:: -(-both.sum() // MOST_PAIRWISE_CELLS)]]
    (first, second), cells = np.unique(places, axis=1, return_counts=True)
    shared = (first.copy(), second.copy(), cells.astype(np.float64), gaps, other_gaps)
    sums = np.sum(in_blocks(lambda a, b: _height_sums(a, b, *shared), len(cells), 256), axis=0)
    x, y, xx, yy, xy = sums / (cells.sum() * (cells.sum() - 1) / 2)
    spread = (xx - x * x, yy - y * y)
    if spread[0] <= 1e-12 * xx or spread[1] <= 1e-12 * yy:
        return None
    return float((xy - x * y) / np.sqrt(spread[0] * spread[1]))


@kernel
def _leaf_order(tree: Floats) -> tuple[Ints, Floats]:
    """Each leaf's rank as drawn, and the height at which each rank joins the next."""
    leaves = len(tree) + 1
    first, gaps = np.zeros(2 * leaves - 1, np.int64), np.zeros(leaves)
    for merge in range(leaves - 2, -1, -1):
        left, right = int(tree[merge, 0]), int(tree[merge, 1])
        first[left] = first[leaves + merge]
        first[right] = first[left] + (1 if left < leaves else int(tree[left - leaves, 3]))
        gaps[first[right] - 1] = tree[merge, 2]
    return first[:leaves], gaps


@kernel
def _heights_from(rank: int, gaps: Floats, heights: Floats) -> None:
    """Two leaves join at the highest gap between them, so no cells x cells matrix is needed."""
    heights[rank] = 0.0
    for later in range(rank + 1, len(gaps)):
        heights[later] = max(heights[later - 1], gaps[later - 1])
    for earlier in range(rank - 1, -1, -1):
        heights[earlier] = max(heights[earlier + 1], gaps[earlier])


@vector_kernel
def _height_sums(
    start: int,
    stop: int,
    rank: Ints,
    other_rank: Ints,
    cells: Floats,
    gaps: Floats,
    other_gaps: Floats,
) -> tuple[float, float, float, float, float]:
    heights, other_heights = np.empty(len(gaps)), np.empty(len(other_gaps))
    x = y = xx = yy = xy = 0.0
    for first in range(start, stop):
        _heights_from(rank[first], gaps, heights)
        _heights_from(other_rank[first], other_gaps, other_heights)
        for second in range(first + 1, len(rank)):
            pairs = cells[first] * cells[second]
            one, other = heights[rank[second]], other_heights[other_rank[second]]
            x, y = x + pairs * one, y + pairs * other
            xx, yy = xx + pairs * one * one, yy + pairs * other * other
            xy += pairs * one * other
    return x, y, xx, yy, xy
