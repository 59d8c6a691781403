"""`python -m benchmarks.expression_accuracy`: the default method on real expression data."""

import argparse
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks import real_cells as real
from benchmarks.measure import print_table
from benchmarks.planted import KINDS, planted
from benchmarks.real_cells import HEALTHY, TUMOURS, calls_of, clones_of, read_cells
from benchmarks.reference import has_data, strict_ari
from caisc_engine.params import Params
from caisc_engine.pipeline import analyse

Rows = Iterator[list[str]]


def healthy(_: range) -> Rows:
    samples = {name: read_cells(name) for name in HEALTHY}
    for one, other in [HEALTHY[:2], HEALTHY[1:3]]:
        samples[f"{one} with {other}"] = samples[one].merged(samples[other])
    for name, cells in samples.items():
        results = [cells.solve(), *map(cells.solve, cells.main_types())]
        calls = np.array([calls_of(result) for result in results])
        yield [
            name,
            str(len(results)),
            str(max(result.k for result in results)),
            str(sum(len(clone.events) for result in results for clone in result.clones)),
            f"{np.mean(calls == 'aneuploid', axis=1).max():.2%}",
            f"{np.mean(calls == 'diploid', axis=1).min():.1%}",
        ]


def tumour_calls(_: range) -> Rows:
    for name, types in TUMOURS.items():
        cells = read_cells(name)
        true = np.where(cells.of_type(*types), "aneuploid", "diploid")
        results = [cells.solve(), *map(cells.solve, cells.main_types(without=types))]
        right = [np.mean(calls_of(result) == true) for result in results]
        yield [name, str(results[0].k), f"{right[0]:.1%}", f"{min(right[1:]):.1%}"]


def against_dna(_: range) -> Rows:
    arms, logs = real.dna_of_crc04()
    scores = real.precision_and_recall(
        real.arm_states(read_cells("crc04").solve(), arms), real.true_states(logs)
    )
    yield ["crc04, cell by cell", *(f"{x:.2f}" for x in scores)]
    arms, logs = real.dna_of_sa501()
    true = real.true_states(logs)
    agreed = np.where((true == true[0]).all(axis=0), true[0], np.nan)
    scores = real.precision_and_recall(real.arm_states(read_cells("sa501").solve(), arms), agreed)
    yield ["sa501, arms on which its DNA clones agree", *(f"{x:.2f}" for x in scores)]


def planted_clones(seeds: range) -> Rows:
    for kind, title in KINDS.items():
        samples = ([planted(kind, seed, share) for seed in seeds] for share in (1, 0.5))
        scores = (
            np.mean(
                [
                    strict_ari(analyse(x.sample, Params(compare="none")).result, x.labels)
                    for x in own
                ]
            )
            for own in samples
        )
        yield [title, *(f"{x:.2f}" for x in scores)]


def dirty_droplets(seeds: range) -> Rows:
    for name, types in TUMOURS.items():
        cells = read_cells(name)
        mixed = [real.with_doublets(cells, cells.of_type(*types), 0.06, seed) for seed in seeds[:3]]
        flagged = np.array([[cell.status == "doublet" for cell in x.solve().cells] for x in mixed])
        count = len(cells.types)
        raw = clones_of(real.with_droplets(cells, 60_000, 160, seeds[0]).solve())
        yield [
            name,
            f"{flagged[:, count:].mean():.0%}",
            f"{flagged[:, :count].mean():.1%}",
            str(np.sum(raw[count:] > 0)),
            f"{adjusted_rand_score(raw[:count], clones_of(cells.solve())):.2f}",
        ]


def steadiness(_: range) -> Rows:
    for name in (*HEALTHY, *TUMOURS, "aml-328", "crc04", "sa501", "mixology-3cl", "lee-gbm2"):
        results = [read_cells(name).solve(seed=seed) for seed in range(10)]
        least = min(adjusted_rand_score(*pair) for pair in combinations(map(clones_of, results), 2))
        yield [name, ", ".join(map(str, sorted({result.k for result in results}))), f"{least:.2f}"]


TABLES = {
    healthy: ["Healthy cells", "Runs", "Largest k", "Events", "Most aneuploid", "Fewest diploid"],
    tumour_calls: ["Tumour", "k", "Calls right", "... at worst, with one normal type named"],
    against_dna: ["Arms against DNA", "Precision", "Recall"],
    planted_clones: ["Planted clones", "ARI", "... with half of the cells"],
    dirty_droplets: ["Tumour", "Doublets found", "Others flagged", "Droplets in a clone", "ARI"],
    steadiness: ["Ten seeds", "k", "Lowest ARI between two"],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=", ".join(table.__name__ for table in TABLES))
    parser.add_argument("--first-seed", type=int, default=1_000)
    options = parser.parse_args()
    for table, columns in TABLES.items() if has_data() else []:
        if table.__name__ in (options.tables or [table.__name__]):
            print_table(columns, table(range(options.first_seed, options.first_seed + 5)))
            print()
