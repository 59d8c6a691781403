"""Each clone's state at each site, and cells' likelihoods given those states.

Along the clusters' joins, a child keeps its parent's state unless the site changes there. The
posteriors come from Felsenstein's (1981) pruning, with a second pass back down the tree. The
kernels take sites in blocks, along which their loops run, so that these are vectorised.
"""

import numpy as np

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.kernels import vector_exp, vector_kernel
from caisc_engine.layers.snv.likelihood import STATES

# No state is ruled out by more than this log likelihood, so that float32 products cannot underflow.
FLOOR = -30.0
_BLOCK = 256
_ENTRIES_PER_LOG = 16


@vector_kernel
def relative(pools: Floats) -> Floats:
    """(clusters, states, sites) likelihoods over the best, from logs with the states last."""
    sites = pools.shape[1]
    ratios = np.empty((len(pools), STATES, sites), np.float32)
    for cluster in range(len(pools)):
        for site in range(sites):
            best = pools[cluster, site, 0]
            for state in range(1, STATES):
                best = max(best, pools[cluster, site, state])
            for state in range(STATES):
                ratios[cluster, state, site] = pools[cluster, site, state] - best
    flat = ratios.reshape(-1)
    for each in range(len(flat)):
        flat[each] = vector_exp(max(flat[each], np.float32(FLOOR)))
    return ratios


@vector_kernel
def posteriors(
    likelihoods: Floats, joins: Ints, root: Floats, transitions: Floats, pairs: Ints, midpoint: Ints
) -> Floats:
    """(sites, pairs, states) of an even mixture of each pair of clusters, or of one alone.

    `likelihoods` is (clusters, states, sites), and `transitions` (joins, parent's, child's).
    """
    clusters, _, sites = likelihoods.shape
    nodes = clusters + len(joins)
    below = np.ones((nodes, STATES, _BLOCK), np.float32)
    upward, above = np.ones_like(below), np.ones_like(below)
    scratch, total = np.ones((STATES, _BLOCK), np.float32), np.ones(_BLOCK, np.float32)
    found = np.empty((sites, len(pairs), STATES), np.float32)
    for start in range(0, sites, _BLOCK):
        size = min(_BLOCK, sites - start)
        for cluster in range(clusters):
            for state in range(STATES):
                source, into = likelihoods[cluster, state, start:], below[cluster, state]
                for site in range(size):
                    into[site] = source[site]
        for join in range(len(joins)):
            left, right = joins[join, 0], joins[join, 1]
            _transform(transitions[join], False, below[left], upward[left], size)
            _transform(transitions[join], False, below[right], upward[right], size)
            _normalised_product(upward[left], upward[right], below[clusters + join], total, size)
        for state in range(STATES):
            above[nodes - 1, state, :] = root[state]
        for join in range(len(joins) - 1, -1, -1):
            for side in range(2):
                sibling = upward[joins[join, 1 - side]]
                _normalised_product(above[clusters + join], sibling, scratch, total, size)
                _transform(transitions[join], True, scratch, above[joins[join, side]], size)
        for cluster in range(clusters):
            _normalised_product(above[cluster], below[cluster], upward[cluster], total, size)
        for pair in range(len(pairs)):
            own = upward[pairs[pair, 0]]
            if pairs[pair, 0] != pairs[pair, 1]:
                _mix(own, upward[pairs[pair, 1]], midpoint, scratch, size)
                own = scratch
            for site in range(size):
                for state in range(STATES):
                    found[start + site, pair, state] = own[state, site]
    return found


@vector_kernel
def _transform(matrix: Floats, transposed: bool, values: Floats, into: Floats, size: int) -> None:
    for state in range(STATES):
        weights, row = matrix[:, state].copy() if transposed else matrix[state], into[state]
        for site in range(size):
            total = np.float32(0)
            for other in range(STATES):
                total += weights[other] * values[other, site]
            row[site] = total


@vector_kernel
def _normalised_product(one: Floats, other: Floats, into: Floats, total: Floats, size: int) -> None:
    total[:] = 0
    for state in range(STATES):
        for site in range(size):
            total[site] += one[state, site] * other[state, site]
    for site in range(size):
        total[site] = np.float32(1) / total[site]
    for state in range(STATES):
        for site in range(size):
            share = one[state, site] * other[state, site] * total[site]
            into[state, site] = max(share, np.float32(1e-13))


@vector_kernel
def _mix(one: Floats, other: Floats, midpoint: Ints, into: Floats, size: int) -> None:
    into[:] = 0
    for state in range(STATES):
        for partner in range(STATES):
            row = into[midpoint[state, partner]]
            for site in range(size):
                row[site] += one[state, site] * other[partner, site]


@vector_kernel
def score_cells(
    rows: Ints, indptr: Ints, indices: Ints, codes: Ints, likelihood: Floats, states: Floats
) -> Floats:
    """(rows, clusters) log likelihoods, less each cell's best, from (sites, clusters, states)."""
    width = states.shape[1]
    scores, product = np.zeros((len(rows), width)), np.empty(width)
    for cell, row in enumerate(rows):
        for first in range(indptr[row], indptr[row + 1], _ENTRIES_PER_LOG):
            product[:] = 1
            last = min(first + _ENTRIES_PER_LOG, indptr[row + 1])
            for entry in range(np.uint64(first), np.uint64(last)):
                site, code = np.uint32(indices[entry]), np.uint16(codes[entry])
                for cluster in range(width):
                    total = np.float32(0)
                    for state in range(STATES):
                        total += likelihood[code, state] * states[site, cluster, state]
                    product[cluster] *= total
            for cluster in range(width):
                scores[cell, cluster] += np.log(product[cluster])
        best = scores[cell, 0]
        for cluster in range(width):
            best = max(best, scores[cell, cluster])
        for cluster in range(width):
            scores[cell, cluster] -= best
    return scores
