"""`python -m benchmarks.clone_accuracy`: how right the events, calls and clone trees are.

Every figure comes from a whole analysis of a simulated sample by the default method.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from typing import Any

from benchmarks.measure import print_table
from caisc_engine.pipeline import analyse
from caisc_engine.simulate.design import Design
from caisc_engine.simulate.rna import simulate_rna
from caisc_engine.simulate.truth import NORMAL
from tests.oracles.clone_truth import clone_names, score_events, tree_is_right

NORMAL_CELLS: dict[str, dict[str, Any]] = {
    "named": {},
    "unnamed": {"references": False},
    "none": {"normal_share": 0},
}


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="simulations for each row")
    parser.add_argument("--seed", type=int, default=2000, help="the first seed")
    arguments = parser.parse_args()
    columns = ["Protocol", "Normal cells", "Event precision", "Event recall", "Calls right"]
    columns += ["Uncertain", "Swapped", "Tree right/five clones found/runs"]
    print_table(columns, simulated(range(arguments.seed, arguments.seed + arguments.runs)))
