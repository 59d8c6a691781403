"""R's hclust, by the Lance-Williams update on a square matrix."""

from itertools import combinations

import numpy as np


def cophenetic(distances, linkage):
    """(cells, cells) the height at which each pair is joined."""
    between = distances.astype(float) ** (2 if linkage == "ward.D2" else 1)
    members = {cell: [cell] for cell in range(len(between))}
    heights = np.zeros_like(between)
    while len(members) > 1:
        i, j = min(combinations(members, 2), key=lambda pair: between[pair])
        heights[np.ix_(members[i], members[j])] = between[i, j]
        heights[np.ix_(members[j], members[i])] = between[i, j]
        ni, nj = len(members[i]), len(members[j])
        for k in members.keys() - {i, j}:
            nk, ik, jk = len(members[k]), between[i, k], between[j, k]
            ward = ((ni + nk) * ik + (nj + nk) * jk - nk * between[i, j]) / (ni + nj + nk)
            others = {
                "single": min(ik, jk),
                "complete": max(ik, jk),
                "average": (ni * ik + nj * jk) / (ni + nj),
            }
            between[i, k] = between[k, i] = others.get(linkage, ward)
        members[i] += members.pop(j)
    return np.sqrt(heights) if linkage == "ward.D2" else heights
