"""Find the empty wells: cells with far less evidence than the sample's others."""

import numpy as np

from caisc_engine.clustering.roster import Roster
from caisc_engine.core.arrays import Floats
from caisc_engine.dna.fits import CellFits
from caisc_engine.model import LayerName

# Shares of a typical cell's. A lymphocyte among tumour cells has a fifth of their genes and a
# tenth of their counts, and must stay.
_FEWEST_FEATURES = 1 / 15
_FEWEST_READS = 1 / 30

Reasons = dict[int, str]


def set_aside_empty_cells(
    roster: Roster, expression_depths: tuple[Floats, Floats] | None, dna: CellFits | None
) -> dict[LayerName, Reasons]:
    """Set aside cells that a layer's counts find empty and no other's find good.

    Returns, for each layer of counts, the rows that are empty in it.
    """
    sample = roster.sample
    cells: dict[LayerName, list[str]] = {}
    empty: dict[LayerName, Reasons] = {}
    if sample.alleles:
        cells["snv"], sites = sample.alleles.cells, np.diff(sample.alleles.depth.indptr) * 1.0
        roster.record("covered_sites", sample.index(cells["snv"]), sites)
        empty["snv"] = _far_below(sites, sites, _FEWEST_FEATURES, "covered sites")
    if sample.expression and expression_depths:
        cells["cnv"], (counts, genes) = sample.expression.cells, expression_depths
        roster.record("expression_counts", sample.index(cells["cnv"]), counts)
        roster.record("detected_genes", sample.index(cells["cnv"]), genes)
        empty["cnv"] = _far_below(counts, genes, _FEWEST_READS, "expression counts")
        empty["cnv"] |= _far_below(genes, genes, _FEWEST_FEATURES, "detected genes")
    if dna:
        cells["dna"], empty["dna"] = dna.bins.cells, dna.low_quality

    positions = {layer: sample.index(names) for layer, names in cells.items()}
    good = np.zeros(len(sample.cells), dtype=bool)
    for layer, reasons in empty.items():
        good[np.delete(positions[layer], list(reasons))] = True
    for layer, reasons in empty.items():
        for row, reason in reasons.items():
            if not good[positions[layer][row]]:
                roster.set_aside(positions[layer][row], "low_quality", reason)
    return empty


def _far_below(amounts: Floats, features: Floats, share: float, what: str) -> Reasons:
    # Weighing cells by their features keeps empty wells from being typical, even if most are.
    order = np.argsort(amounts)
    typical = amounts[order[np.searchsorted(np.cumsum(features[order]), features.sum() / 2)]]
    return {
        int(row): f"{amounts[row]:,.0f} {what}, where a typical cell has {typical:,.0f}"
        for row in np.flatnonzero((amounts < share * typical) | (amounts == 0))
    }
