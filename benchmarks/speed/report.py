"""The report: its size, and the time to make it beside that of the analysis."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import Row, best_seconds
from caisc_engine.pipeline import analyse
from caisc_engine.report.page import write_report
from caisc_engine.simulate.design import Design
from caisc_engine.simulate.dna import DnaSimulation, simulate_dna
from caisc_engine.simulate.dna_design import DnaDesign
from caisc_engine.simulate.rna import Simulation, simulate_rna

SIZES = (200, 10_000, 100_000)
DNA_CELLS = 2_000


def rows() -> Iterator[Row]:
    for cells in SIZES:
        design = Design(seed=cells, cells=cells, genes=20_000, variants=2_000, protocol="umi")
        yield _row(simulate_rna(design), "RNA")
    yield _row(simulate_dna(DnaDesign(cells=DNA_CELLS)), "DNA")


def _row(simulation: Simulation | DnaSimulation, kind: str) -> Row:
    cells = len(simulation.sample.cells)
    if cells < max(SIZES):
        analyse(simulation.sample)  # loads the kernels
    started = time.perf_counter()
    analysis = analyse(simulation.sample, labels=simulation.labels)
    analysis_seconds = time.perf_counter() - started
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        assert not write_report(analysis, path), "a report that lacks a figure is no fair test"
        seconds = best_seconds(partial(write_report, analysis, path), warm_up=False)
        megabytes = path.stat().st_size / 1e6
    return Row(
        "report.html",
        f"{cells:,} cells, {kind}",
        seconds,
        peer="the analysis",
        peer_seconds=analysis_seconds,
        note=f"{megabytes:.1f} MB",
    )
