"""The likeliest ancestry of clones, given changes that each arose once.

A change that arose at a node is carried by the clones below it, so its log likelihood there is the
sum of those clones' log likelihood ratios, and a clone with no data on it has no say. A tree scores
each change at its best node. Nothing here knows whether a change is a variant or an event.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.special import expit, softmax

from caisc_engine.core.arrays import Bools, Floats, Ints

# No one observation is surer than this log likelihood ratio, and no change costs a tree more: it
# may have arisen twice, been lost again, or be an artefact.
_MOST_EVIDENCE = 7.0
_LEAST_EVIDENCE = 4.0
_SURE = 0.9
_LEAST_SUPPORT = 0.6
_MOST_INFORMATIVE = 3000


@dataclass(frozen=True)
class Phylogeny:
    """The first k nodes are the clones, and the others the ancestors that the data insist on."""

    below: Bools
    """(nodes, k) the clones at or below each node."""
    support: Floats
    """(nodes,) the posterior of each grouping against the two nearest others; 1 where none."""
    origin: Ints
    """(changes,) the node where each arose; -1 if the data do not say."""
    certainty: Floats
    """(changes,) the posterior of that node."""

    def has_sure_change(self) -> Bools:
        """(nodes,)"""
        return np.isin(np.arange(len(self.below)), self.origin[self.certainty > _SURE])


def infer(evidence: Floats) -> Phylogeny:
    """`evidence` is (k, changes): the log likelihood ratio that a clone carries a change."""
    telling, weight = _informative(evidence)
    evidence = np.clip(evidence, -_MOST_EVIDENCE, _MOST_EVIDENCE)
    children, below = _first_tree(evidence[:, telling])
    support = _climb(children, below, evidence[:, telling], weight)
    kept = support > _LEAST_SUPPORT
    while True:
        tree = Phylogeny(below[kept], support[kept], *_place(below[kept], evidence))
        idle = ~tree.has_sure_change() & (np.arange(kept.sum()) >= len(evidence))
        if not idle.any():
            return tree
        # Two ancestors may be sharing changes that either could have; so only the idlest go.
        changes = np.bincount(tree.origin + 1, minlength=len(idle) + 1)[1:]
        kept[kept] = ~(idle & (changes == changes[idle].min()))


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
        carried = np.maximum(2 * expit(evidence) - 1, 0)
        shared = (carried @ carried.T)[np.triu_indices(k, 1)].round(6)
        children = linkage(shared.max() - shared, "average")[:, :2].astype(np.intp)
    below = np.eye(2 * k - 1, k, dtype=bool)
    for node, pair in enumerate(children, k):
        below[node] = below[pair].any(axis=0)
    return children, below


def _fits(below: Bools, evidence: Floats) -> Floats:
    """(nodes, changes) log likelihoods, relative to each change's best pattern of carriers."""
    return below @ evidence - np.maximum(evidence, 0).sum(axis=0)


def _climb(children: Ints, below: Bools, evidence: Floats, weight: Floats) -> Floats:
    """Swap nearest neighbours in place until none helps; return each node's support."""
    k = len(evidence)
    support, fits = np.ones(len(below)), _fits(below, evidence)
    improved = True
    while improved:
        improved = False
        for parent, side in np.ndindex(children.shape):
            node, uncle = children[parent, side], children[parent, 1 - side]
            if node < k:
                continue
            pair = children[node - k]
            options = np.array([below[node], *(below[kept] | below[uncle] for kept in pair)])
            fits[node], own = -_MOST_EVIDENCE, _fits(options, evidence)
            scores = (np.maximum(own, fits.max(axis=0)) @ weight).round(6)
            best = int(scores.argmax())
            below[node], fits[node], support[node] = options[best], own[best], softmax(scores)[best]
            if best:
                children[parent, 1 - side], pair[2 - best], improved = pair[2 - best], uncle, True
    return support


def _place(below: Bools, evidence: Floats) -> tuple[Ints, Floats]:
    """Each change's likeliest origin, and its posterior. Long branches attract doubtful changes."""
    origin, certainty = np.full(evidence.shape[1], -1), np.zeros(evidence.shape[1])
    seen = np.flatnonzero(np.maximum(evidence, 0).sum(axis=0) > _LEAST_EVIDENCE)
    nowhere = np.zeros((1, len(evidence)), bool)
    likelihoods = np.exp(_fits(np.vstack([below, nowhere]), evidence[:, seen]))
    likelihoods[-1] += np.exp(-_MOST_EVIDENCE)
    prior = np.ones(len(likelihoods))
    for _ in range(5):
        prior = prior * (likelihoods @ (1 / (prior @ likelihoods))) + 1
        prior[-1] = np.median(prior)
    posterior = likelihoods * prior[:, None] / (prior @ likelihoods)
    best, certainty[seen] = posterior.argmax(axis=0), posterior.max(axis=0)
    origin[seen] = np.where((best < len(below)) & (certainty[seen] >= 0.5), best, -1)
    return origin, certainty
