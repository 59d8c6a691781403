"""The likeliest ancestry of clones, given changes that each arose once.

A change that arose at a node is carried by the clones below it. Its likelihood on a tree is the
sum, over the nodes, of the product of those clones' likelihood ratios; so a clone with no data on
a change has no say in it. Nothing here knows whether a change is a variant or an event.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.special import expit, softmax

from caisc_engine.arrays import Bools, Floats, Ints

# No one observation is surer than this log likelihood ratio.
_MOST_EVIDENCE = 7.0
# The chance that a change arose twice, was lost again, or is an artefact.
_MISFIT = 1e-3
_LEAST_EVIDENCE = 4.0
_MOST_INFORMATIVE = 3000


@dataclass(frozen=True)
class Phylogeny:
    """A binary tree. The first k nodes are the clones, and the last is their common ancestor."""

    below: Bools
    """(nodes, k) the clones at or below each node."""
    support: Floats
    """(nodes,) the posterior of each grouping against the two nearest others; 1 where none."""
    origin: Ints
    """(changes,) the node where each arose; -1 if the data do not say."""
    certainty: Floats
    """(changes,) the posterior of that node."""


def infer(evidence: Floats) -> Phylogeny:
    """`evidence` is (k, changes): the log likelihood ratio that a clone carries a change."""
    telling, weight = _informative(evidence)
    evidence = np.clip(evidence, -_MOST_EVIDENCE, _MOST_EVIDENCE)
    children, below = _first_tree(evidence[:, telling])
    support = _climb(children, below, evidence[:, telling], weight)
    return Phylogeny(below, support, *_place(below, evidence))


def _informative(evidence: Floats) -> tuple[Ints, Floats]:
    """The changes that best tell groupings apart: two clones have them, and one does not.

    Each has a weight, so that where sure changes conflict, the surer prevail.
    """
    if len(evidence) < 3:
        return np.empty(0, int), np.empty(0)
    ordered = np.sort(evidence, axis=0)
    strength = np.minimum(ordered[-2], -ordered[0]).round(6)
    best = np.argsort(-strength, kind="stable")[:_MOST_INFORMATIVE]
    best = best[strength[best] > 1]
    return best, 1 + np.log(np.maximum(strength[best] / _MOST_EVIDENCE, 1))


def _first_tree(evidence: Floats) -> tuple[Ints, Bools]:
    """Join the clones that share the most. Row i of the children belongs to node k + i."""
    k = len(evidence)
    children = np.empty((0, 2), np.intp)
    if k > 1:
        carried = expit(evidence)
        shared = (carried @ carried.T)[np.triu_indices(k, 1)].round(6)
        children = linkage(shared.max() - shared, "average")[:, :2].astype(np.intp)
    below = np.eye(2 * k - 1, k, dtype=bool)
    for node, pair in enumerate(children, k):
        below[node] = below[pair].any(axis=0)
    return children, below


def _likelihoods(below: Bools, evidence: Floats) -> Floats:
    """(nodes, changes) relative to each change's best pattern, on the tree or off it."""
    return np.exp(below @ evidence - np.maximum(evidence, 0).sum(axis=0))


def _climb(children: Ints, below: Bools, evidence: Floats, weight: Floats) -> Floats:
    """Swap nearest neighbours in place until none helps; return each node's support."""
    k = len(evidence)
    support = np.ones(len(below))
    total = _likelihoods(below, evidence).sum(axis=0) + _MISFIT
    improved = True
    while improved:
        improved = False
        for parent, side in np.ndindex(children.shape):
            node, uncle = children[parent, side], children[parent, 1 - side]
            if node < k:
                continue
            pair = children[node - k]
            options = np.array([below[node], *(below[kept] | below[uncle] for kept in pair)])
            likelihoods = _likelihoods(options, evidence)
            totals = total - likelihoods[0] + likelihoods
            scores = (np.log(totals) @ weight).round(6)
            support[node] = softmax(scores).max()
            if best := int(scores.argmax()):
                children[parent, 1 - side], pair[2 - best] = pair[2 - best], uncle
                below[node], total, improved = options[best], totals[best], True
    return support


def _place(below: Bools, evidence: Floats) -> tuple[Ints, Floats]:
    """Each change's likeliest origin, and its posterior. Long branches attract doubtful changes."""
    origin, certainty = np.full(evidence.shape[1], -1), np.zeros(evidence.shape[1])
    seen = np.flatnonzero(np.maximum(evidence, 0).sum(axis=0) > _LEAST_EVIDENCE)
    nowhere = np.zeros((1, len(evidence)), bool)
    likelihoods = _likelihoods(np.vstack([below, nowhere]), evidence[:, seen])
    likelihoods[-1] += _MISFIT
    prior = np.ones(len(likelihoods))
    for _ in range(5):
        posterior = likelihoods * prior[:, None]
        posterior /= posterior.sum(axis=0)
        prior = posterior.sum(axis=1) + 1
        prior[-1] = prior.mean()
    best, certainty[seen] = posterior.argmax(axis=0), posterior.max(axis=0)
    origin[seen] = np.where((best < len(below)) & (certainty[seen] > 0.5), best, -1)
    return origin, certainty
