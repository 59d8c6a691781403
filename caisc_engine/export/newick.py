"""Trees as Newick text. Nothing here recurses, so a tree may be as deep as it is wide."""

import re
from collections.abc import Sequence

import numpy as np

from caisc_engine.clustering.outcome import Dendrogram
from caisc_engine.core.arrays import Floats, Ints

# ape keeps quotes as part of a name, so they are used only where a name would break the tree.
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]{}'":;,=\\]""")


def quote(name: str) -> str:
    return "'{}'".format(name.replace("'", "''")) if _NEEDS_QUOTES.search(name) else name


def newick(parent: Ints, length: Floats, names: Sequence[str]) -> str:
    """The tree in which node i hangs from `parent[i]` by `length[i]`; the root's parent is -1.

    `names` are those of the first nodes; the others go unnamed.
    """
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


def dendrogram_newick(tree: Dendrogram, cells: Sequence[str]) -> str:
    """The cells of a dendrogram. Those of one pool hang from it by branches of length 0."""
    members = np.flatnonzero(tree.leaf >= 0)
    leaves = len(tree.linkage) + 1
    height = np.concatenate([np.zeros(leaves), tree.linkage[:, 2]])
    parent = np.full(len(height), -1)
    parent[tree.linkage[:, :2].astype(np.intp)] = leaves + np.arange(leaves - 1)[:, None]
    length = np.maximum(height[parent] - height, 0)

    # A cell that is alone in its leaf takes that leaf's place.
    leaf = tree.leaf[members]
    alone = np.bincount(leaf, minlength=leaves)[leaf] == 1
    kept = np.ones(len(parent), bool)
    kept[leaf[alone]] = False
    number = np.append(len(members) + np.cumsum(kept) - 1, -1)
    return newick(
        number[np.concatenate([np.where(alone, parent[leaf], leaf), parent[kept]])],
        np.concatenate([np.where(alone, length[leaf], 0), length[kept]]),
        [cells[member] for member in members.tolist()],
    )
