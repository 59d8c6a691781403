"""Distances between cells, and the cells' copy-number profiles."""

from pathlib import Path

import numpy as np

from caisc_engine.analysis import Analysis
from caisc_engine.core.sample import Profiles
from caisc_engine.export.tables import write_matrix


def write_distances(layer: str, analysis: Analysis, path: Path) -> None:
    distances = analysis.clustering.distances(layer, None)
    write_matrix(path, {"cell": distances.cells}, distances.cells, distances.values)


def has_profiles(analysis: Analysis) -> bool:
    sources = (analysis.clustering.profiles, analysis.sample.profiles, analysis.biology.landscape)
    return any(source is not None for source in sources)


def write_profiles(analysis: Analysis, path: Path) -> None:
    profiles = analysis.clustering.profiles or analysis.sample.profiles or _as_ratios(analysis)
    write_matrix(path, {"feature": profiles.features}, profiles.cells, profiles.values.T)


def _as_ratios(analysis: Analysis) -> Profiles:
    landscape = analysis.biology.landscape
    assert landscape is not None
    measured = np.flatnonzero(landscape.measured())
    ratios = landscape.log2_ratio[measured]
    cells = [analysis.sample.cells[cell] for cell in measured]
    return Profiles(cells, landscape.names, np.exp2(ratios, out=ratios))
