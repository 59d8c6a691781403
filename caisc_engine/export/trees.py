"""The tree of cells and the tree of clones."""

from pathlib import Path

import numpy as np

from caisc_engine.analysis import Analysis
from caisc_engine.clones.tree import ROOT, clone_name
from caisc_engine.clustering.outcome import FUSED
from caisc_engine.dna.distance import cell_distances
from caisc_engine.dna.tree import MOST_CELLS, neighbour_joining
from caisc_engine.export.newick import dendrogram_newick, newick


def has_cell_tree(analysis: Analysis) -> bool:
    return _joins_neighbours(analysis) or FUSED in analysis.clustering.trees


def write_cell_tree(analysis: Analysis, path: Path) -> None:
    if analysis.copy_number and _joins_neighbours(analysis):
        distances = cell_distances(analysis.copy_number.fits)
        text = newick(*neighbour_joining(distances.values), distances.cells)
    else:
        text = dendrogram_newick(analysis.clustering.trees[FUSED], analysis.sample.cells)
    path.write_text(text, encoding="utf-8")


def write_clone_tree(analysis: Analysis, path: Path) -> None:
    """Every clone is a leaf, as tree viewers expect: an ancestral one on a branch of length 0."""
    assert analysis.biology.tree is not None
    nodes = analysis.biology.tree.nodes
    number = {node.id: each for each, node in enumerate(nodes)}
    parent = [-1 if node.parent is None else number[node.parent] for node in nodes]
    length, names = [node.length for node in nodes], [ROOT]
    for node in nodes[1:]:
        is_leaf = number[node.id] not in parent
        names.append(node.id if is_leaf else f"{node.support:.2f}")
    for node in nodes:
        if node.clone and number[node.id] in parent:
            parent, length = [*parent, number[node.id]], [*length, 0]
            names.append(clone_name(node.clone))
    path.write_text(newick(np.array(parent), np.array(length), names), encoding="utf-8")


def _joins_neighbours(analysis: Analysis) -> bool:
    copy_number = analysis.copy_number
    return copy_number is not None and 2 <= len(copy_number.fits.usable_rows()) <= MOST_CELLS
