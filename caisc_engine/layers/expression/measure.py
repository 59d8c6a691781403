"""From a count matrix to each cell's molecules in windows, against its own kind of normal cell."""

from dataclasses import dataclass

import numpy as np

from caisc_engine.copy_number.from_ratios import tumour_cells
from caisc_engine.copy_number.log_ratios import Grid
from caisc_engine.copy_number.window_counts import WindowCounts
from caisc_engine.core.arrays import Bools, Floats
from caisc_engine.genome.atlas import atlas
from caisc_engine.layers.expression.baseline import Panel, log_ratios
from caisc_engine.layers.expression.counts import count_windows, gene_windows
from caisc_engine.layers.expression.molecules import Molecules
from caisc_engine.layers.expression.states import Embedding, find_states

# Tuned: a cell deeper than this many typical ones counts for no more in its state's pseudobulk.
_DEEPEST = 2.0


@dataclass(frozen=True)
class Measurement:
    """Cells follow `molecules.rows`."""

    molecules: Molecules
    means: Floats
    """(states, genes) molecules at a typical depth."""
    counts: WindowCounts
    tumour: Bools
    """(cells,) a first call, from each state against the atlas."""


def measure(molecules: Molecules) -> Measurement:
    expression, depth = molecules.expression, molecules.depth
    points = Embedding.of(molecules).project(molecules, depth)
    state = find_states(points, molecules.mean.sum() * depth.sum())
    weight = np.minimum(1, _DEEPEST / depth)
    pseudobulks = molecules.pseudobulks(state, state.max() + 1, weight)

    windows = gene_windows(molecules)
    ids = [(expression.ids or expression.genes)[gene] for gene in molecules.columns.tolist()]
    panel = Panel.of(windows, atlas().rows_of(ids, windows.names or ids))
    means = pseudobulks / np.bincount(state, weight * depth)[:, None]
    ratios = log_ratios(pseudobulks, panel)
    counts = count_windows(
        molecules, state, points, means, windows, ratios, Grid(windows.loci, panel.inflation)
    )
    return Measurement(molecules, means, counts, tumour_cells(counts, np.ones(len(depth), bool)))
