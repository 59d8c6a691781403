"""An analysis with what several figures need of it, each worked out once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caisc_engine.analysis import Analysis
from caisc_engine.clustering.assignment import FUSED
from caisc_engine.copy_number.profile import CellProfiles
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.report import palette
from caisc_engine.report.layout import TreeLayout, lay_out_tree
from caisc_engine.report.marks import Legend
from caisc_engine.report.phrases import layer_name, shortened
from caisc_engine.results.clones import Event

_MOST_IN_LEGEND = 30


@dataclass(frozen=True)
class Grouping:
    """One way to divide the cells. Group 0 holds those that it leaves out."""

    title: str
    column: str
    """Its name in `cells.tsv`."""
    names: list[str]
    colours: list[str]
    group: Ints

    def legend(self) -> Legend:
        entries = zip(self.names[1:_MOST_IN_LEGEND], self.colours[1:], strict=False)
        legend = [(shortened(name, 40), colour) for name, colour in entries]
        rest = len(self.names) - _MOST_IN_LEGEND
        return legend + [(f"and {rest:,} more", "#ffffff")] * (rest > 0)

    def colours_of(self, cells: Ints) -> list[str]:
        return [self.colours[group] for group in self.group[cells].tolist()]


class View:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.result = analysis, analysis.result
        self.sample, self.cells, self.status = (
            analysis.sample,
            analysis.cells,
            analysis.cells.status,
        )
        self.assignment, self.diagnostics = analysis.assignment, analysis.diagnostics
        self.cell_profiles = analysis.description.cell_profiles
        self.cell_copies = analysis.description.findings.cell_copies
        profiles = filter(None, analysis.description.profiles)
        self.in_copies = any(profile.neutral_copies is not None for profile in profiles)

    @cached_property
    def set_aside(self) -> Bools:
        return (self.assignment.clone == 0) & (self.status != "reference")

    @cached_property
    def clones(self) -> Grouping:
        numbers = range(1, self.result.k + 1)
        names = ["No clone", *(f"Clone {clone}" for clone in numbers)]
        colours = [palette.BLANK, *map(palette.clone_colour, numbers)]
        return Grouping("Clone", "clone", names, colours, self.assignment.clone)

    @cached_property
    def layers(self) -> dict[str, Grouping]:
        """Each layer's own clusters. A single layer's are the clones, and are left out."""
        own = self.diagnostics.layer_clones
        return {name: self._clusters(name, own[name]) for name in own if len(own) > 1}

    def _clusters(self, layer: str, cluster: Ints) -> Grouping:
        """A cluster takes a clone's colour if each holds more of the other than any rival does."""
        shared = cross_counts(cluster, self.assignment.clone)[1:, 1:]
        name, names, colours = layer_name(layer), ["None"], [palette.BLANK]
        for row, clone in enumerate(shared.argmax(axis=1).tolist()):
            mutual = shared[:, clone].argmax() == row
            names.append(f"{name} cluster {row + 1}")
            colours.append(palette.clone_colour(clone + 1) if mutual else palette.grey(row))
        return Grouping(name, f"{layer}_clone", names, colours, cluster)

    @cached_property
    def labels(self) -> Grouping | None:
        if not (labels := self.analysis.labels):
            return None
        of_cells = [labels.get(cell) for cell in self.cells.names]
        names = sorted({label for label in of_cells if label is not None})
        number: dict[str | None, int] = {name: each for each, name in enumerate(names, 1)}
        colours = [palette.BLANK, *map(palette.label_colour, number.values())]
        group = np.array([number.get(label, 0) for label in of_cells])
        return Grouping("Label", "label", ["None", *names], colours, group)

    @cached_property
    def trees(self) -> dict[str, TreeLayout]:
        """The fused tree, then the layers', turned to follow it as far as they can."""
        trees, clone = self.diagnostics.dendrograms, self.assignment.clone
        fused = lay_out_tree(trees[FUSED], clone, clone)
        rank = ranks(fused.cells, len(clone))
        return {FUSED: fused} | {x: lay_out_tree(trees[x], clone, rank) for x in self.layers}

    @cached_property
    def shared_events(self) -> list[Event]:
        """What all tumour clones carry, as the first of them has it."""
        shared = ([e for e in clone.events if e.scope == "shared"] for clone in self.result.clones)
        return next(filter(None, shared), [])


def ranks(order: Ints, cells: int) -> Ints:
    """(cells,) each cell's place in an order; past the end for those outside it."""
    rank = np.full(cells, len(order))
    rank[order] = np.arange(len(order))
    return rank


def cross_counts(rows: Ints, columns: Ints) -> Ints:
    shape = (int(rows.max()) + 1, int(columns.max()) + 1)
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def mean_profiles(profiles: CellProfiles, cells: Ints, pool: Ints, pools: int) -> Floats:
    """(pools, windows) over the measured cells of each pool; NaN where there are none."""
    group = np.full(len(profiles.index), -1)
    group[cells] = np.where(profiles.measured()[cells], pool, -1)
    return profiles.means(group, pools)
