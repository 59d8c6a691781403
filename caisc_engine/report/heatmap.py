"""The numbers behind the copy-number heatmap, in each order that it can be shown in."""

from dataclasses import dataclass

import numpy as np

from caisc_engine.clustering.assignment import FUSED
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.report import palette
from caisc_engine.report.layout import GenomeAxis, lay_out_genome, regions, span_of
from caisc_engine.report.marks import evenly, strokes
from caisc_engine.report.packing import Rounded
from caisc_engine.report.phrases import layer_name
from caisc_engine.report.view import Grouping, View, mean_profiles

MOST_ROWS = 2000
_MOST_MERGES = 300
_DNA_LIMIT = 1.5
# The width of one letter of an event's name, as a share of the heatmap's.
_LETTER = 0.0095


@dataclass(frozen=True)
class Block:
    name: str
    start: int
    stop: int


@dataclass(frozen=True)
class Order:
    """Row i spans i to i + 1, and holds `cells[starts[i]:starts[i + 1]]`."""

    tree: str
    cells: Ints
    starts: Ints
    log2_ratio: Rounded
    """(rows, windows)"""
    bars: list[Ints]
    """For each grouping, the commonest group of each row."""
    blocks: list[Block]
    branch_heights: Floats
    branch_rows: Floats


@dataclass(frozen=True)
class Flag:
    """An event that all tumour clones share, marked above its windows."""

    text: str
    start: int
    stop: int
    colour: str


@dataclass(frozen=True)
class Heatmap:
    orders: list[Order]
    groupings: list[Grouping]
    genome: GenomeAxis
    windows: list[str]
    regions: list[str]
    flags: list[Flag]
    limit: float
    scale_title: str
    scale_ticks: list[tuple[float, str]]
    in_copies: bool
    cells_per_row: int


def heatmap(view: View) -> Heatmap | None:
    if not (profiles := view.cell_profiles):
        return None
    groupings = [view.clones, *view.layers.values(), *filter(None, [view.labels])]
    shown = profiles.measured() | (view.assignment.clone > 0)
    per_row = -(-int(shown.sum()) // MOST_ROWS)
    orders = [_order(view, tree, np.flatnonzero(shown), per_row, groupings) for tree in view.trees]
    limit = _DNA_LIMIT if view.in_copies else _limit(orders[0].log2_ratio.values, per_row)
    return Heatmap(
        orders,
        groupings,
        lay_out_genome(profiles.loci, view.sample.genome),
        profiles.windows.labels(),
        regions(profiles.loci),
        _flags(view),
        limit,
        *_scale(view, limit),
        view.in_copies,
        per_row,
    )


def _order(view: View, tree: str, shown: Ints, per_row: int, groupings: list[Grouping]) -> Order:
    """Reference cells, then the tree's clusters, then the rest. No row mixes two of these."""
    assert view.cell_profiles
    layout, own = view.trees[tree], view.clones if tree == FUSED else view.layers[tree]
    outside = np.setdiff1d(shown, layout.cells, assume_unique=True)
    named = view.status[outside] == "reference"
    references, rest = outside[named], outside[~named]
    if view.labels:
        references = references[np.argsort(view.labels.group[references], kind="stable")]
    cells = np.concatenate([references, layout.cells, rest])

    names = ["No clone" if tree == FUSED else "Not in this tree", *own.names[1:], "Reference"]
    block = np.where(view.status[cells] == "reference", -1, own.group[cells])
    edges = np.append(np.flatnonzero(np.diff(block, prepend=-2)), len(cells))
    spans = list(zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True))
    starts = np.concatenate([*(np.arange(*span, per_row) for span in spans), [len(cells)]])
    row = np.arange(len(starts) - 1).repeat(np.diff(starts))

    branches = layout.branches(_MOST_MERGES)
    places = strokes(branches.place, branches.place, branches.parent_place) + len(references)
    return Order(
        layer_name(tree),
        cells,
        starts,
        Rounded(mean_profiles(view.cell_profiles, cells, row, len(starts) - 1), 0.01),
        [_commonest(row, grouping.group[cells]) for grouping in groupings],
        [Block(names[block[a]], int(row[a]), int(row[b - 1]) + 1) for a, b in spans],
        strokes(branches.height, branches.parent_height, branches.parent_height),
        np.interp(places, starts, np.arange(len(starts))),
    )


def _commonest(row: Ints, group: Ints) -> Ints:
    groups = int(group.max()) + 1
    pairs, counts = np.unique(row * groups + group, return_counts=True)
    pairs = pairs[np.lexsort((-counts, pairs // groups))]
    return pairs[np.diff(pairs // groups, prepend=-1) > 0] % groups


def _flags(view: View) -> list[Flag]:
    """The widest events are named first, and others wherever there is room."""
    assert view.cell_profiles
    loci, flags = view.cell_profiles.loci, []
    spans = [(span_of(event, loci), event) for event in view.shared_events]
    taken: list[tuple[float, float]] = []
    for (start, stop), event in sorted(spans, key=lambda each: each[0][0] - each[0][1]):
        middle, reach = (start + stop) / 2 / len(loci), _LETTER * (len(event.label) + 1) / 2
        fits = all(abs(middle - other) > reach + its_reach for other, its_reach in taken)
        taken += [(middle, reach)] * fits
        flags.append(Flag(event.label if fits else "", start, stop, palette.STATES[event.state]))
    return flags


def _limit(rows: Floats, per_row: int) -> float:
    """Where the scale ends: past most events, and well past the noise."""
    extreme = float(np.nanquantile(np.abs(evenly(rows, 300)), 0.99))
    # Pools have so little noise that mere ripples of expression would fill the scale.
    return max(round(extreme, 1), 0.5 if per_row > 1 else 0.1)


def _scale(view: View, limit: float) -> tuple[str, list[tuple[float, str]]]:
    if view.in_copies:
        return "Copies", [(float(np.log2(copies / 2)), str(copies)) for copies in range(1, 6)]
    return "log2 ratio", [(-limit, f"{-limit:g} loss"), (0, "0"), (limit, f"+{limit:g} gain")]
