"""Trees as Newick text. Nothing here recurses, so a tree may be as deep as it is wide."""

import re
from collections.abc import Sequence

import numpy as np

from caisc_engine.clustering.assignment import Dendrogram
from caisc_engine.core.trees import Tree

# ape keeps quotes as part of a name, so they are used only where a name would break the tree.
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]{}'":;,=\\]""")


def quote(name: str) -> str:
    return "'{}'".format(name.replace("'", "''")) if _NEEDS_QUOTES.search(name) else name


def newick(tree: Tree) -> str:
    parent, length, names = tree.parent, tree.length, tree.names
    children: list[list[int]] = [[] for _ in range(len(parent) + 1)]
    for node, above in enumerate(parent.tolist()):
        children[above].append(node)
    (root,) = children[-1]
    labels = [*map(quote, names), *[""] * (len(parent) - len(names))]
    endings = [f"{label}:{size:.6g}" for label, size in zip(labels, length.tolist(), strict=True)]
    endings[root] = labels[root]

    parts = []
    pending: list[int | str] = [root]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            parts.append(item)
        elif below := children[item]:
            parts.append("(")
            pending.append(f"){endings[item]}")
            for child in below[:0:-1]:
                pending += [child, ","]
            pending.append(below[0])
        else:
            parts.append(endings[item])
    return "".join(parts) + ";\n"


def dendrogram_newick(dendrogram: Dendrogram, cells: Sequence[str]) -> str:
    """The cells of a dendrogram. Those of one leaf hang from it by branches of length 0."""
    members, tree = np.flatnonzero(dendrogram.leaf >= 0), dendrogram.tree
    parent, length, leaves = tree.parent, tree.length, tree.leaves

    # A cell that is alone in its leaf takes that leaf's place.
    leaf = dendrogram.leaf[members]
    alone = np.bincount(leaf, minlength=leaves)[leaf] == 1
    kept = np.ones(len(parent), bool)
    kept[leaf[alone]] = False
    number = np.append(len(members) + np.cumsum(kept) - 1, -1)
    return newick(
        Tree(
            number[np.concatenate([np.where(alone, parent[leaf], leaf), parent[kept]])],
            np.concatenate([np.where(alone, length[leaf], 0), length[kept]]),
            [cells[member] for member in members.tolist()],
        )
    )
