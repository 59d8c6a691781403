"""The files that a job writes. To add one, list it in `artifacts.ARTIFACTS` and in `WRITERS`."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from caisc_engine.analysis import Analysis
from caisc_engine.clustering.outcome import FUSED
from caisc_engine.export import cells, matrices, trees
from caisc_engine.journal import Journal

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Writer:
    write: Callable[[Analysis, Path], object]
    applies: Callable[[Analysis], object] = lambda analysis: True
    """Whether the analysis has what the file would hold."""
    dispensable: bool = False
    """True for a figure or a report, whose failure costs the job only a warning."""


def _distances(layer: str) -> Writer:
    return Writer(
        partial(matrices.write_distances, layer),
        lambda analysis: layer == FUSED or layer in analysis.clustering.weights,
    )


WRITERS: dict[str, Writer] = {
    "cells.tsv": Writer(cells.write_cells),
    "cells.nwk": Writer(trees.write_cell_tree, lambda analysis: FUSED in analysis.clustering.trees),
    "cnv_profiles.tsv": Writer(matrices.write_profiles, matrices.has_profiles),
    **{f"{layer}_distance.tsv": _distances(layer) for layer in ("snv", "cnv", "dna", FUSED)},
}


def write_artifacts(
    analysis: Analysis, names: Iterable[str], folder: Path, journal: Journal
) -> list[str]:
    """Write the named artifacts that apply to this analysis, and return the names written."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = [name for name in names if name in WRITERS and WRITERS[name].applies(analysis)]
    return [name for name in wanted if _write(WRITERS[name], analysis, folder / name, journal)]


def _write(writer: Writer, analysis: Analysis, path: Path, journal: Journal) -> bool:
    try:
        writer.write(analysis, path)
    except Exception as error:
        path.unlink(missing_ok=True)
        if not writer.dispensable:
            raise
        logger.exception("Could not draw %s", path.name)
        journal.warn(
            "artifact_failed",
            f"{path.name} could not be made ({type(error).__name__}). The result is complete.",
        )
        return False
    return True
