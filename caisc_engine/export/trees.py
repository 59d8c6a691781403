"""The tree of cells and the tree of clones."""

from pathlib import Path

from caisc_engine.analysis import Analysis
from caisc_engine.clustering.outcome import FUSED
from caisc_engine.export.newick import dendrogram_newick


def write_cell_tree(analysis: Analysis, path: Path) -> None:
    text = dendrogram_newick(analysis.clustering.trees[FUSED], analysis.sample.cells)
    path.write_text(text, encoding="utf-8")
