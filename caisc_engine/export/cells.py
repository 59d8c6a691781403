"""Tables with one row per cell."""

from pathlib import Path

import numpy as np

from caisc_engine.analysis import Analysis
from caisc_engine.clones.events import arm_features
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.export.tables import Column, write_matrix, write_table


def write_cells(analysis: Analysis, path: Path) -> None:
    write_table(path, {"id": analysis.sample.cells, **cell_columns(analysis)})


def has_arms(analysis: Analysis) -> bool:
    landscape = analysis.biology.landscape
    return landscape is not None and bool(arm_features(landscape.loci, analysis.sample.genome))


def write_arms(analysis: Analysis, path: Path) -> None:
    landscape = analysis.biology.landscape
    assert landscape is not None
    arms = arm_features(landscape.loci, analysis.sample.genome)
    weights = np.column_stack([inside / inside.sum() for _, inside in arms]).astype(np.float32)
    means = (landscape.log2_ratio @ weights).round(3) + 0  # adding 0 turns -0 into 0
    write_matrix(path, {"id": analysis.sample.cells}, [arm.name for arm, _ in arms], means)


def cell_columns(analysis: Analysis) -> dict[str, Column]:
    """What is known of each cell, following `Sample.cells`."""
    sample, clustering = analysis.sample, analysis.clustering
    unknown = np.full(len(sample.cells), np.nan)
    confidence = unknown if clustering.confidence is None else clustering.confidence
    columns: dict[str, Column] = {
        "clone": _clone_column(clustering.clone),
        "confidence": _rounded(np.where(clustering.clone > 0, confidence, np.nan)),
        "status": clustering.status,
        "call": analysis.biology.calls,
        "reason": [clustering.reasons.get(cell) for cell in range(len(sample.cells))],
    }
    for layer, clone in clustering.layer_clones.items():
        columns[f"{layer}_clone"] = _clone_column(clone)
    if analysis.labels is not None:
        columns["label"] = [analysis.labels.get(cell) for cell in sample.cells]
    return columns | _figures(analysis)


def _clone_column(clone: Ints) -> Column:
    return np.ma.masked_equal(clone, 0)


def _figures(analysis: Analysis) -> dict[str, Floats]:
    sample, copy_number = analysis.sample, analysis.copy_number
    figures = dict(analysis.clustering.qc)
    if copy_number is not None:
        positions = sample.index(copy_number.fits.bins.cells)
        for name, values in {"ploidy": copy_number.ploidy, **copy_number.qc}.items():
            figures[name] = np.full(len(sample.cells), np.nan)
            figures[name][positions] = values
    return {name: _rounded(each) for name, each in (figures | analysis.biology.figures).items()}


def _rounded(values: Floats) -> Floats:
    """Four decimals are more than any of the figures is good for."""
    return values.astype(np.float64).round(4) + 0  # adding 0 turns -0 into 0
