"""The clone tree as it is reported: only branches that carry a change, each with its changes."""

from collections.abc import Callable

import numpy as np

from caisc_engine.clones.phylogeny import Phylogeny, infer
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.results.clones import Change, CloneTree, TreeNode

ROOT = "normal"
MOST_VARIANTS = 10

_CARRIED = 3.0


def clone_name(clone: int) -> str:
    return f"clone{clone}"


def build_tree(
    variants: list[str], evidence: Floats, name_events: Callable[[Ints], list[Change]]
) -> CloneTree:
    """`evidence` is (k, changes): first the `variants`, then stretches of copy number.

    `name_events` describes some of those stretches, given their numbers from 0.
    """
    k = len(evidence)
    phylogeny = infer(evidence)
    below, sure = phylogeny.below, phylogeny.has_sure_change()
    order = sorted(range(len(below)), key=lambda node: (-below[node].sum(), below[node].argmax()))
    placed = _place_events(phylogeny, order, evidence, len(variants))
    nodes = [TreeNode(id=ROOT, parent=None, clone=None, clones=list(range(1, k + 1)))]
    for node, stretches in zip(order, placed, strict=True):
        clones = (np.flatnonzero(phylogeny.below[node]) + 1).tolist()
        parent = next(above for above in reversed(nodes) if clones[0] in above.clones)
        if node < k and not sure[node] and not len(stretches) and _is_vacant(parent):
            # A clone with no change of its own is the ancestor itself.
            parent.clone = node + 1
            continue
        sites = np.flatnonzero(phylogeny.origin[: len(variants)] == node)
        sites = sites[np.argsort(-phylogeny.certainty[sites].round(6), kind="stable")]
        events = name_events(stretches)
        certainty = phylogeny.certainty[np.append(sites, stretches + len(variants))]
        nodes.append(
            TreeNode(
                id=str(node),
                parent=parent.id,
                clone=node + 1 if node < k else None,
                clones=clones,
                events=events,
                variant_count=len(sites),
                variants=[variants[site] for site in sites[:MOST_VARIANTS]],
                length=len(sites) + len(events),
                support=round(phylogeny.support[node] * (1 - np.prod(1 - certainty)), 4),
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


def _place_events(
    phylogeny: Phylogeny, order: list[int], evidence: Floats, first: int
) -> list[Ints]:
    """The stretches on each branch, parents first. They are the changes from `first` on.

    Chromosomes are gained and lost more than once, so a stretch that one branch does not explain
    also goes on each highest branch whose clones all have it.
    """
    origin, carried = phylogeny.origin[first:], evidence[:, first:] > _CARRIED
    unexplained = carried & ~(phylogeny.below[origin].T & (origin >= 0))
    placed: list[Ints] = []
    for node in order:
        below = phylogeny.below[node]
        again = unexplained[below].all(axis=0)
        unexplained[np.ix_(below, again)] = False
        placed.append(np.flatnonzero((origin == node) | again))
    return placed


def _is_vacant(node: TreeNode) -> bool:
    return node.clone is None and node.parent is not None


def _named(nodes: list[TreeNode]) -> list[TreeNode]:
    ancestors = (f"ancestor{number}" for number in range(1, len(nodes)))
    names = {ROOT: ROOT}
    for node in nodes[1:]:
        names[node.id] = next(ancestors) if node.clone is None else clone_name(node.clone)
        node.id, node.parent = names[node.id], names[node.parent or ROOT]
    return nodes
