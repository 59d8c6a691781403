"""Distances between cells, and the cells' copy-number profiles."""

from pathlib import Path

import numpy as np

from caisc_engine.analysis import Analysis
from caisc_engine.core.sample import Profiles
from caisc_engine.export.tables import write_matrix


def write_distances(layer: str, analysis: Analysis, path: Path) -> None:
    distances = analysis.diagnostics.distances(layer, None)
    write_matrix(path, {"cell": distances.cells}, distances.cells, distances.values)


def has_profiles(analysis: Analysis) -> bool:
    description = analysis.description
    return bool(description.findings.feature_profiles or description.cell_profiles)


def write_profiles(analysis: Analysis, path: Path) -> None:
    profiles = analysis.description.findings.feature_profiles or _as_ratios(analysis)
    write_matrix(path, {"feature": profiles.features}, profiles.cells, profiles.values.T)


def _as_ratios(analysis: Analysis) -> Profiles:
    profiles = analysis.description.cell_profiles
    assert profiles is not None
    measured = np.flatnonzero(profiles.measured())
    ratios = profiles.values[profiles.index[measured]]
    cells = analysis.cells.names_of(measured)
    return Profiles(cells, profiles.windows.labels(), np.exp2(ratios, out=ratios))
