"""Neighbour joining written literally: every pair is scored in every round."""

from itertools import combinations

import numpy as np


def path_lengths(distances):
    """(leaves, leaves) distances along the tree that neighbour joining builds."""
    size = len(distances)
    d = {(i, j): distances[i, j] for i in range(size) for j in range(size)}
    depths = {leaf: {leaf: 0.0} for leaf in range(size)}
    paths = np.zeros((size, size))
    for joined in range(size, 2 * size - 1):
        u = {i: sum(d[i, j] for j in depths) / max(len(depths) - 2, 1) for i in depths}
        i, j = min(combinations(depths, 2), key=lambda pair: d[pair] - u[pair[0]] - u[pair[1]])
        to_i = (d[i, j] + u[i] - u[j]) / 2
        left = {leaf: depth + to_i for leaf, depth in depths.pop(i).items()}
        right = {leaf: depth + d[i, j] - to_i for leaf, depth in depths.pop(j).items()}
        for a in left:
            for b in right:
                paths[a, b] = paths[b, a] = left[a] + right[b]
        for k in depths:
            d[joined, k] = d[k, joined] = (d[i, k] + d[j, k] - d[i, j]) / 2
        d[joined, joined] = 0.0
        depths[joined] = left | right
    return paths
