"""Agreement between clones and known labels. Plain Python, so that the API can use it."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice

from caisc_engine.errors import InputError
from caisc_engine.io.cell_names import match_labels
from caisc_engine.results import Cell
from caisc_engine.results.clustering import AriReport, Contingency

Table = Counter[tuple[Hashable, Hashable]]


def score(cells: Sequence[Cell], labels: dict[str, str]) -> AriReport:
    """Score a result's cells against `labels`, which maps cell names to known groups."""
    known = match_labels(labels, [cell.id for cell in cells])
    labelled = [cell for cell in cells if cell.id in known and cell.status != "reference"]
    scored = [cell for cell in labelled if cell.clone is not None]
    if not scored:
        raise InputError(
            "no_common_cells",
            f"No labelled cell has a clone. The labels name {_examples(labels)}; the cells with a "
            f"clone include {_examples(cell.id for cell in cells if cell.clone)}.",
            input="labels",
        )
    table: Table = Counter((known[cell.id], cell.clone) for cell in scored)
    groups = sorted({known[cell.id] for cell in scored})
    clones = sorted({cell.clone for cell in scored if cell.clone})
    layers = dict.fromkeys(layer for cell in scored for layer in cell.layer_clones)
    return AriReport(
        fused=adjusted_rand_index(table),
        layers={
            layer: adjusted_rand_index(
                Counter(
                    (known[cell.id], cell.layer_clones[layer])
                    for cell in scored
                    if layer in cell.layer_clones
                )
            )
            for layer in layers
        },
        nmi=normalised_mutual_information(table),
        cells_scored=len(scored),
        cells_unassigned=len(labelled) - len(scored),
        fused_with_unassigned=adjusted_rand_index(
            Counter((known[cell.id], cell.clone or cell.id) for cell in labelled)
        ),
        contingency=Contingency(
            labels=groups,
            clones=clones,
            counts=[[table[group, clone] for clone in clones] for group in groups],
        ),
    )


def adjusted_rand_index(table: Table) -> float:
    """Hubert and Arabie's index, from the count of cells in each pair of groups."""
    together, by_row, by_column = (
        sum(math.comb(count, 2) for count in counts)
        for counts in (table.values(), *_margins(table))
    )
    pairs = math.comb(table.total(), 2)
    room = (by_row + by_column) * pairs - 2 * by_row * by_column
    return 2 * (together * pairs - by_row * by_column) / room if room else 1.0


def normalised_mutual_information(table: Table) -> float:
    """Mutual information over the mean of the two entropies."""
    total = table.total()
    joint, rows, columns = (
        -sum(count / total * math.log(count / total) for count in counts)
        for counts in (table.values(), *_margins(table))
    )
    return max(0.0, 2 * (rows + columns - joint) / (rows + columns)) if rows + columns else 1.0


def _margins(table: Table) -> tuple[Iterable[int], Iterable[int]]:
    rows: Counter[Hashable] = Counter()
    columns: Counter[Hashable] = Counter()
    for (row, column), count in table.items():
        rows[row] += count
        columns[column] += count
    return rows.values(), columns.values()


def _examples(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:80]) for name in islice(names, 3))
