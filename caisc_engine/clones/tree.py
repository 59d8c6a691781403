"""The clone tree as it is reported: only branches that carry a change, each with its changes."""

from collections.abc import Callable

import numpy as np

from caisc_engine.arrays import Floats, Ints
from caisc_engine.clones.phylogeny import Phylogeny, infer
from caisc_engine.results.clones import Change, CloneTree, TreeNode

ROOT = "normal"
MOST_VARIANTS = 10

_SURE_CHANGE = 0.9
_LEAST_SUPPORT = 0.6


def build_tree(
    variants: list[str], evidence: Floats, name_events: Callable[[Ints], list[Change]]
) -> CloneTree:
    """`evidence` is (k, changes): first the `variants`, then stretches of copy number.

    `name_events` describes some of those stretches, given their numbers from 0.
    """
    k = len(evidence)
    phylogeny = infer(evidence)
    kept = _kept_nodes(phylogeny)
    nodes = [TreeNode(id=ROOT, parent=None, clone=None, clones=list(range(1, k + 1)))]
    for node in kept:
        clones = (np.flatnonzero(phylogeny.below[node]) + 1).tolist()
        parent = next(above for above in reversed(nodes) if clones[0] in above.clones)
        changes = np.flatnonzero(phylogeny.origin == node)
        if node < k and node not in _sure_nodes(phylogeny) and _is_vacant(parent):
            # A clone with no change of its own is the ancestor itself.
            parent.clone = node + 1
            continue
        sites = changes[changes < len(variants)]
        surest = sites[np.argsort(-phylogeny.certainty[sites].round(6), kind="stable")]
        events = name_events(changes[len(sites) :] - len(variants))
        any_change = 1 - np.prod(1 - phylogeny.certainty[changes])
        nodes.append(
            TreeNode(
                id=str(node),
                parent=parent.id,
                clone=node + 1 if node < k else None,
                clones=clones,
                events=events,
                variant_count=len(sites),
                variants=[variants[site] for site in surest[:MOST_VARIANTS]],
                length=len(sites) + len(events),
                support=round(phylogeny.support[node] * any_change, 4),
            )
        )
    return CloneTree(nodes=_named(nodes))


def nearest_relatives(tree: CloneTree, clones: list[int]) -> dict[int, int]:
    """For each of these clones, the other that the fewest changes, then branches, lie between."""

    def distance(one: int, other: int) -> tuple[int, int]:
        path = [node for node in tree.nodes if (one in node.clones) != (other in node.clones)]
        return sum(node.length for node in path), len(path)

    return {
        one: min((distance(one, other), other) for other in clones if other != one)[1]
        for one in clones
        if len(clones) > 1
    }


def _sure_nodes(phylogeny: Phylogeny) -> set[int]:
    return set(phylogeny.origin[phylogeny.certainty > _SURE_CHANGE].tolist())


def _kept_nodes(phylogeny: Phylogeny) -> list[int]:
    """The clones, and the ancestors that the data insist on; parents first."""
    below, sure = phylogeny.below, _sure_nodes(phylogeny)
    kept = [
        node
        for node in range(len(below))
        if node < below.shape[1] or (node in sure and phylogeny.support[node] > _LEAST_SUPPORT)
    ]
    return sorted(kept, key=lambda node: (-below[node].sum(), below[node].argmax()))


def _is_vacant(node: TreeNode) -> bool:
    return node.clone is None and node.parent is not None


def _named(nodes: list[TreeNode]) -> list[TreeNode]:
    ancestors = (f"ancestor{number}" for number in range(1, len(nodes)))
    names = {ROOT: ROOT}
    for node in nodes[1:]:
        names[node.id] = next(ancestors) if node.clone is None else f"clone{node.clone}"
        node.id, node.parent = names[node.id], names[node.parent or ROOT]
    return nodes
