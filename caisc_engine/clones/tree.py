"""The clone tree as it is reported: only branches that carry a change, each with its changes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from caisc_engine.clones.phylogeny import SURE, Phylogeny, infer
from caisc_engine.clones.variants import GAINED, VariantChanges, VariantHistory
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.results.clones import Change, CloneTree, TreeNode

ROOT = "normal"

_CARRIED = 3.0


def clone_name(clone: int) -> str:
    return f"clone{clone}"


def build_tree(
    variants: VariantChanges, stretches: Floats, name_events: Callable[[Ints], list[Change]]
) -> tuple[CloneTree, VariantHistory]:
    """`stretches` is the (k, stretches) evidence for changes of copy number.

    `name_events` describes some of those stretches, given their numbers from 0.
    """
    k, first = variants.evidence.shape
    evidence = np.hstack([variants.evidence, stretches])
    phylogeny = infer(evidence, np.flatnonzero(variants.kind == GAINED), variants.individual)
    below, history = phylogeny.below, VariantHistory(variants)
    order = sorted(range(len(below)), key=lambda node: (-below[node].sum(), below[node].argmax()))
    placed = _place_events(phylogeny, order, evidence, first)
    nodes, branches = [TreeNode(id=ROOT, parent=None, clone=None, clones=list(range(1, k + 1)))], []
    for node, own in zip(order, placed, strict=True):
        branch, events = history.branch(phylogeny, node), name_events(own)
        parent = next(above for above in reversed(nodes) if branch.clones[0] in above.clones)
        if node < k and not events and not (branch.certainty > SURE).any() and _is_vacant(parent):
            # A clone with no change of its own is the ancestor itself.
            parent.clone = node + 1
            continue
        certainty = np.append(branch.certainty, phylogeny.certainty[own + first])
        branches.append(branch)
        nodes.append(
            TreeNode(
                id=str(node),
                parent=parent.id,
                clone=node + 1 if node < k else None,
                clones=branch.clones,
                events=events,
                **history.node_fields(branch),
                length=len(branch.site) + len(events),
                support=round(phylogeny.support[node] * (1 - np.prod(1 - certainty)), 4),
            )
        )
    for named, branch in zip(_named(nodes)[1:], branches, strict=True):
        history.branches[named.id] = replace(branch, clone=named.clone)
    return CloneTree(nodes=nodes), history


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
