"""A large sample's page must still go by mail."""

from dataclasses import replace

import numpy as np

from caisc_engine.params import Params
from caisc_engine.pipeline import analyse
from caisc_engine.report.heatmap import MOST_ROWS, MOST_VALUES
from caisc_engine.report.page import write_report
from caisc_engine.simulate.design import Design
from caisc_engine.simulate.rna import simulate_rna

CELLS = 100_000


def test_the_page_of_100_000_cells_in_six_orders_is_under_10_mb(tmp_path):
    """Few genes and variants make the analysis quick; the heatmap is at its limit all the same."""
    simulation = simulate_rna(Design(cells=CELLS, genes=6000, variants=100, protocol="umi"))
    sample, rng = simulation.sample, np.random.default_rng(0)
    # Barcodes compress far less than numbered names.
    cells = [f"{x}-1" for x in rng.choice(list("ACGT"), (CELLS, 20)).view("U20").ravel()]
    renamed = dict(zip(sample.cells.names, cells, strict=True))
    sample = sample.but(
        cells=cells,
        variants=replace(sample.alleles, cells=cells),
        expression=replace(sample.expression, cells=cells),
        references={renamed[cell]: group for cell, group in sample.cells.references.items()},
        samples={cell: f"site {4 * at // CELLS}" for at, cell in enumerate(cells)},
    )
    labels = {renamed[cell]: label for cell, label in simulation.labels.items()}
    types = dict(zip(cells, rng.choice(list("abcdefgh"), CELLS).tolist(), strict=True))
    analysis = replace(analyse(sample, Params(compare="none"), labels), annotations=types)
    assert write_report(analysis, path := tmp_path / "report.html") == []
    assert 6 * MOST_ROWS * len(analysis.description.cell_profiles.windows) > MOST_VALUES
    assert path.read_text(encoding="utf-8").count('name="order"') == 6
    assert path.stat().st_size < 10e6
