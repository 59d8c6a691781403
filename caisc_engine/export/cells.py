"""Tables with one row per cell."""

from pathlib import Path

import numpy as np

from caisc_engine.analysis import Analysis
from caisc_engine.copy_number.events import arm_features
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.export.tables import Column, write_matrix, write_table
from caisc_engine.genome.chromosomes import Positions
from caisc_engine.results.clones import Event


def write_cells(analysis: Analysis, path: Path) -> None:
    write_table(path, {"id": analysis.cells.names, **cell_columns(analysis)})


def has_arms(analysis: Analysis) -> bool:
    profiles = analysis.description.cell_profiles
    return profiles is not None and bool(arm_features(profiles.loci, analysis.sample.genome))


def write_arms(analysis: Analysis, path: Path) -> None:
    profiles = analysis.description.cell_profiles
    assert profiles is not None
    arms = arm_features(profiles.loci, analysis.sample.genome)
    weights = np.column_stack([inside / inside.sum() for _, inside in arms]).astype(np.float32)
    means = profiles.by_cell(profiles.values @ weights).round(3) + 0  # adding 0 turns -0 into 0
    write_matrix(path, {"id": analysis.cells.names}, [arm.name for arm, _ in arms], means)


def distinct_events(analysis: Analysis) -> dict[str, Event]:
    """By column name, such as `chr1:1-120000000:loss`. Clones that share an event share its
    ends."""
    events = (event for clone in analysis.description.clones for event in clone.events)
    return {f"{x.chrom}:{x.start}-{x.end}:{x.state}": x for x in events}


def write_cell_events(analysis: Analysis, path: Path) -> None:
    events = distinct_events(analysis)
    places = [(x.start, x.end) for x in events.values()]
    order, loci = Positions([x.chrom for x in events.values()], *np.array(places).T).sorted()
    sign = np.array([{"gain": 1, "loss": -1}.get(x.state, 0) for x in events.values()])[order]
    carries = np.full((len(analysis.cells), len(order)), np.nan, np.float32)
    for source in analysis.description.sources:
        carries[source.rows] = source.carries(loci, sign)
    names = np.array(list(events))[order].tolist()
    write_matrix(path, {"id": analysis.cells.names}, names, carries.round(2))


def cell_columns(analysis: Analysis) -> dict[str, Column]:
    """What is known of each cell, following the cell table."""
    cells, assignment = analysis.cells, analysis.assignment
    confidence = np.nan if assignment.confidence is None else assignment.confidence
    columns: dict[str, Column] = {
        "clone": _clone_column(assignment.clone),
        "confidence": _rounded(np.where(assignment.clone > 0, confidence, np.nan)),
        "status": cells.status.tolist(),
        "call": analysis.description.calls,
        "reason": [cells.reasons.get(cell) for cell in range(len(cells))],
    }
    for layer, clone in analysis.diagnostics.layer_clones.items():
        columns[f"{layer}_clone"] = _clone_column(clone)
    if cells.samples:
        columns["sample"] = [cells.samples.get(cell) for cell in cells.names]
    if assignment.names:
        columns["clone_name"] = [assignment.names.get(x) for x in assignment.clone.tolist()]
    if analysis.labels is not None:
        columns["label"] = [analysis.labels.get(cell) for cell in cells.names]
    return columns | {name: _rounded(values) for name, values in cells.qc.items()}


def _clone_column(clone: Ints) -> Column:
    return np.ma.masked_equal(clone, 0)


def _rounded(values: Floats) -> Floats:
    """Four decimals are more than any of the figures is good for."""
    return values.astype(np.float64).round(4) + 0  # adding 0 turns -0 into 0
