"""What the page knows of single cells: their rows for download, and their DNA with its fit."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from caisc_engine.clustering.assignment import FUSED
from caisc_engine.copy_number.cell_copies import MASKED
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.loci import Loci
from caisc_engine.core.text import as_text
from caisc_engine.report.layout import GenomeAxis, lay_out_genome
from caisc_engine.report.marks import evenly
from caisc_engine.report.packing import Rounded
from caisc_engine.report.view import View, ranks

_MOST_POINTS = 6500
_MOST_VALUES = 2_000_000


@dataclass(frozen=True)
class CellRows:
    """The columns follow the cell table."""

    names: list[str]
    status: list[str]
    call: list[str | None]
    confidence: Rounded
    safe_spellings: list[tuple[str, str]]
    """Each name or label that a spreadsheet would run or split, and how to write it."""


def cell_table(view: View) -> CellRows:
    cells, confidence = view.cells.names, view.assignment.confidence
    texts = [*cells, *(view.labels.names if view.labels else [])]
    known = np.nan if confidence is None else confidence
    return CellRows(
        cells,
        list(view.cells.status),
        list(view.analysis.description.calls),
        Rounded(np.where(view.assignment.clone > 0, known, np.nan), 0.0001),
        [(text, safe) for text in texts if (safe := as_text(text)) != text],
    )


@dataclass(frozen=True)
class DnaCells:
    cells: Ints
    """Positions in the sample: all usable cells, or an even choice along the tree."""
    usable: int
    names: list[str]
    notes: list[str]
    first: int
    """The one to show at the start."""
    observed: Rounded
    """(cells, points) reads over those expected of one copy."""
    fitted: Rounded
    bins_per_point: int
    megabases: Floats
    """(points,) where each starts on its chromosome."""
    genome: GenomeAxis


def dna_cells(view: View) -> DnaCells | None:
    if not (copy_number := view.cell_copies) or not len(copy_number.usable):
        return None
    loci, position = copy_number.bins.loci, copy_number.bins.rows
    per_point = -(-len(loci) // _MOST_POINTS)
    starts = _point_starts(loci, per_point)
    usable, rank = copy_number.usable, ranks(view.trees[FUSED].cells, len(view.cells.names))
    usable = usable[np.argsort(rank[position[usable]], kind="stable")]
    rows = evenly(usable, max(10, _MOST_VALUES // len(loci)))

    counts, exposure = copy_number.reads(rows)
    copies, mean_copies = copy_number.copies[rows], copy_number.qc["mean_copies"][rows]
    seen, cells = copies != MASKED, position[rows]
    figures = zip(cells, copy_number.ploidy[rows], counts.sum(axis=1), strict=True)
    return DnaCells(
        cells,
        len(usable),
        [view.cells.names[cell] for cell in cells],
        [
            f"{view.clones.names[view.clones.group[cell]]}, ploidy {ploidy:.2f}, {reads:,.0f} reads"
            for cell, ploidy, reads in figures
        ],
        _typical(view, cells),
        Rounded(_ratio_of_sums(counts, exposure, starts, per_point) * mean_copies[:, None], 0.05),
        Rounded(_ratio_of_sums(copies * seen, seen, starts, per_point), 1),
        per_point,
        loci.start[starts] / 1e6,
        lay_out_genome(loci.take(starts), view.sample.genome),
    )


def _typical(view: View, cells: Ints) -> int:
    """A cell from the middle of the largest aneuploid clone, if there is one."""
    tumour = next((clone.id for clone in view.result.clones if clone.call == "aneuploid"), 1)
    members = np.flatnonzero(view.assignment.clone[cells] == tumour)
    return int(members[len(members) // 2]) if len(members) else 0


def _point_starts(loci: Loci, per_point: int) -> Ints:
    return np.concatenate([np.arange(*span, per_point) for span in pairwise(loci.boundaries())])


def _ratio_of_sums(above: np.ndarray, below: np.ndarray, starts: Ints, per_point: int) -> Floats:
    if per_point > 1:
        above, below = (np.add.reduceat(x, starts, 1, np.float32) for x in (above, below))
    return np.divide(above, below, out=np.full(above.shape, np.nan, np.float32), where=below > 0)
