"""A tree of cells for figures: Ward's method inside each clone, the clones' own joins above."""

import numpy as np

from caisc_engine.adaptive.embedding import means_by, pools_of
from caisc_engine.adaptive.layer import Joins
from caisc_engine.clustering.curves import nested_curve
from caisc_engine.clustering.hierarchy import agglomerate, cut
from caisc_engine.clustering.pairwise import Pairwise
from caisc_engine.core.arrays import Floats, Ints

# Up to this many cells each is a leaf. Past it, leaves are pools, and about a third as many.
MOST_LEAVES = 2000
_HEADROOM = 1.05


def grow_tree(points: Floats, labels: Ints, joins: Joins) -> tuple[Floats, Ints]:
    """SciPy's linkage matrix, whose last k - 1 merges are `joins`, and each cell's leaf."""
    pooling = 1.0 if len(points) <= MOST_LEAVES else MOST_LEAVES / 3 / len(points)
    leaf = np.empty(len(points), np.int64)
    subtrees, leaves = [], 0
    for clone in range(labels.max() + 1):
        rows = np.flatnonzero(labels == clone)
        pool, pooled = pools_of(points[rows], int(np.ceil(pooling * len(rows))))
        leaf[rows] = leaves + pool
        subtrees.append(agglomerate(Pairwise.euclidean(pooled), "ward.D2"))
        leaves += len(pooled)
    linkage, roots = _interleave(subtrees, leaves)

    sizes = np.bincount(labels).tolist()
    centres, widths = list(means_by(points, labels)), [len(tree) + 1 for tree in subtrees]
    height = linkage[len(linkage) - len(joins) - 1, 2] if leaves > len(subtrees) else 0.0
    for row, (left, right) in enumerate(joins, len(linkage) - len(joins)):
        sizes.append(sizes[left] + sizes[right])
        centres.append((sizes[left] * centres[left] + sizes[right] * centres[right]) / sizes[-1])
        widths.append(widths[left] + widths[right])
        ward = np.sqrt(2 * widths[left] * widths[right] / widths[-1])
        height = max(_HEADROOM * height, ward * np.linalg.norm(centres[left] - centres[right]))
        linkage[row] = roots[left], roots[right], height, widths[-1]
        roots.append(leaves + row)
    return linkage, leaf


def _interleave(subtrees: list[Floats], leaves: int) -> tuple[Floats, list[int]]:
    """The subtrees' merges in order of height, with room left for more, and each one's root."""
    linkage = np.zeros((leaves - 1, 4))
    heights = np.concatenate([tree[:, 2] for tree in subtrees])
    row_of = np.argsort(np.argsort(heights, kind="stable"))
    roots, first_leaf, first_merge = [], 0, 0
    for tree in subtrees:
        rows = row_of[first_merge : first_merge + len(tree)]
        node = np.append(first_leaf + np.arange(len(tree) + 1), leaves + rows)
        linkage[rows] = np.column_stack([node[tree[:, :2].astype(int)], tree[:, 2:]])
        roots.append(int(node[-1]))
        first_leaf, first_merge = first_leaf + len(tree) + 1, first_merge + len(tree)
    return linkage, roots


def within_curve_of_points(points: Floats, tree: Floats, leaf: Ints, max_k: int) -> Floats:
    """The pooled within-cluster sum of squares for each cut, with no matrix of pairs."""
    finest = cut(tree, min(max_k, len(tree) + 1))
    cluster = finest[leaf]
    sizes = np.bincount(cluster)
    sums = means_by(points.astype(np.float64), cluster) * sizes[:, None]
    norms = np.bincount(cluster, np.einsum("ij,ij->i", points, points, dtype=np.float64))
    squares = np.asarray(np.outer(norms, sizes) - sums @ sums.T, np.float64)
    return np.maximum(nested_curve(tree, finest, squares, sizes), 0)
