"""`python -m benchmarks.clone_accuracy`: how right the events, calls and clone trees are.

Every figure comes from a whole analysis with the default method. The real data are read from the
folder in `CAISC_TEST_DATA`.
"""

import argparse
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.measure import print_table
from caisc_engine.core.journal import Journal
from caisc_engine.core.sample import Sample
from caisc_engine.inputs import Inputs
from caisc_engine.io import read_inputs
from caisc_engine.params import Params
from caisc_engine.pipeline import analyse
from caisc_engine.results import Result
from caisc_engine.simulate.design import Design
from caisc_engine.simulate.rna import simulate_rna
from caisc_engine.simulate.truth import NORMAL
from tests.oracles.clone_truth import clone_names, score_events, tree_is_right

CALLS = ("aneuploid", "diploid", "uncertain")
NORMAL_CELLS: dict[str, dict[str, Any]] = {
    "named": {},
    "unnamed": {"references": False},
    "none": {"normal_share": 0},
}
GLIOMA_NORMALS = ["Microglia/Macrophage", "Oligodendrocytes (non-malignant)"]


def simulated(seeds: range) -> Iterator[list[str]]:
    for protocol in ("full_length", "umi"):
        for normals, changes in NORMAL_CELLS.items():
            total: Counter[str] = Counter()
            for seed in seeds:
                total += _score(Design(seed=seed, protocol=protocol, **changes))
            events = [total[f"{kind} matched"] / max(total[kind], 1) for kind in ("called", "true")]
            calls = [total[kind] / total["cells"] for kind in ("right", "uncertain", "swapped")]
            trees = f"{total['tree']}/{total['five']}/{len(seeds)}"
            yield [protocol, normals, *(f"{share:.3f}" for share in (*events, *calls)), trees]


def _score(design: Design) -> Counter[str]:
    simulation = simulate_rna(design)
    labels, truth = simulation.labels, simulation.truth
    result = analyse(simulation.sample).result
    names = clone_names(
        simulation.sample.cells.names, [cell.clone or 0 for cell in result.cells], labels
    )
    counts = score_events(result.clones, names, truth)
    counts["five"] += sorted(name for name in names.values() if name != NORMAL) == list("ABCDE")
    counts["tree"] += tree_is_right(result.tree, names, truth)
    for cell in result.cells:
        if cell.status == "assigned" and cell.id in labels:
            right = (cell.call == "diploid") == (labels[cell.id] == NORMAL)
            counts["cells"] += 1
            counts[
                "uncertain" if cell.call == "uncertain" else "right" if right else "swapped"
            ] += 1
    return counts


def real(data: Path) -> Iterator[list[str]]:
    folder = data / "oligodendroglioma"
    files = {"expression": "counts.matrix.gz", "gene_order": "gene_order.txt"}
    sample, labels = _read(folder, labels="annotations.txt", **files)
    kinds = {
        cell: "normal" if name in GLIOMA_NORMALS else "tumour" for cell, name in labels.items()
    }
    normals = {cell: name for cell, name in labels.items() if name in GLIOMA_NORMALS}
    result = analyse(sample.but(references=normals), Params(k=4)).result
    lost = [
        {arm for e in each.events if e.state == "loss" for arm in e.arms} for each in result.clones
    ]
    note = f"{sum({'1p', '19q'} <= arms for arms in lost)} of 4 clones lost 1p and 19q"
    yield from _calls("oligodendroglioma, named normals", result, kinds, note)
    result = analyse(sample.but(references=dict(list(normals.items())[::2]))).result
    held_out = {cell.clone for cell in result.cells if cell.id in normals}
    events = sum(len(clone.events) for clone in result.clones if clone.id in held_out)
    note = f"{events} events in the clones of the other half"
    yield from _calls("oligodendroglioma, half named", result, kinds, note)
    yield from _calls("oligodendroglioma", analyse(sample).result, kinds)

    for name in ("breast-10x", "mixology-3cl", "b2905-sublines", "lee-gbm2"):
        sample, labels = _read(data / name, expression="expression.tsv.gz", labels="labels.tsv")
        kinds = {cell: f"CopyKAT's {x}" if x in CALLS else "tumour" for cell, x in labels.items()}
        yield from _calls(name, analyse(sample).result, kinds)

    sample, _ = _read(data / "navin-t10", bins="bins.tsv.gz", gc="gc.tsv.gz")
    gates = pd.read_csv(data / "navin-t10/cell_metadata.tsv", sep="\t", index_col=0).subpopulation
    named = {"D": "diploid gate", "H": "tumour", "AA": "tumour", "AB": "tumour"}
    yield from _calls("navin-t10", analyse(sample).result, dict(gates.map(named).dropna()))


def _read(folder: Path, **files: str) -> tuple[Sample, dict[str, str]]:
    inputs = Inputs(**{name: folder / file for name, file in files.items()})
    reading = read_inputs(inputs, Params(), Journal())
    assert reading.sample is not None
    return reading.sample, reading.labels or {}


def _calls(name: str, result: Result, kinds: dict[str, str], note: str = "") -> Iterator[list[str]]:
    counts = Counter((kinds.get(cell.id), cell.call) for cell in result.cells)
    for kind in sorted(set(kinds.values())):
        yield [name, kind, *(str(counts[kind, call]) for call in CALLS), note]
        name = note = ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="simulations for each row")
    parser.add_argument("--seed", type=int, default=2000, help="the first seed")
    arguments = parser.parse_args()
    if folder := os.environ.get("CAISC_TEST_DATA"):
        print_table(["Data", "Cells", *map(str.title, CALLS), "Note"], real(Path(folder)))
        print()
    columns = ["Protocol", "Normal cells", "Event precision", "Event recall", "Calls right"]
    columns += ["Uncertain", "Swapped", "Tree right/five clones found/runs"]
    print_table(columns, simulated(range(arguments.seed, arguments.seed + arguments.runs)))
