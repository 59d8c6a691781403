"""Public expression data with known cell types, and samples that are made from their cells."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from benchmarks.reference import folder_of
from benchmarks.samples import ambient
from caisc_engine.copy_number.events import arm_features
from caisc_engine.core.arrays import Bools, Floats
from caisc_engine.core.counts import Counts
from caisc_engine.core.journal import Journal
from caisc_engine.core.sample import Expression, Sample
from caisc_engine.inputs import Inputs
from caisc_engine.io import read_inputs
from caisc_engine.params import Params
from caisc_engine.pipeline import analyse
from caisc_engine.results import Result

HEALTHY = ("normal-pbmc-a", "normal-pbmc3k", "normal-marrow", "normal-mouse-intestine")
# The types of cell that are the tumour.
TUMOURS = {
    "ovarian-11": ["Epithelial"],
    "ovarian-13": ["Epithelial"],
    "atc2": ["tumour"],
    "breast-10x": ["aneuploid"],
    "oligodendroglioma": [f"malignant_{name}" for name in ("93", "97", "MGH36", "MGH53")],
}
_HG19 = ("sa501", "lee-gbm2")
_MAIN_TYPE = 0.1
# An arm of this many genes is changed from the first log2 ratio, and neutral under the second.
_ARM_GENES, _CHANGED, _NEUTRAL = 100, 0.32, 0.15


@dataclass(frozen=True)
class Cells:
    sample: Sample
    types: np.ndarray

    @property
    def expression(self) -> Expression:
        assert self.sample.expression
        return self.sample.expression

    @property
    def counts(self) -> csr_array:
        return self.expression.counts.tocsr()

    def of_type(self, *types: str) -> Bools:
        return np.isin(self.types, types)

    def main_types(self, without: Collection[str] = ()) -> list[str]:
        names, counts = np.unique(self.types[~self.of_type("", *without)], return_counts=True)
        return names[counts >= _MAIN_TYPE * counts.sum()].tolist()

    def only(self, kept: Bools) -> Self:
        rows = np.flatnonzero(kept)
        return self._with(self.sample.cells.names_of(rows), self.counts[rows], self.types[rows])

    def plus(self, counts: csr_array, kind: str) -> Self:
        names = [*self.expression.cells, *(f"{kind}{row}" for row in range(counts.shape[0]))]
        types = np.append(self.types, [kind] * counts.shape[0])
        return self._with(names, vstack([self.counts, counts], "csr"), types)

    def merged(self, other: Self) -> Self:
        """On the genes that both have."""
        column = {gene: at for at, gene in enumerate(self.expression.ids or []) if gene}
        pairs = [
            (at, column[gene])
            for at, gene in enumerate(other.expression.ids or [])
            if gene in column
        ]
        theirs, ours = np.array(pairs).T
        shape = other.expression.counts.shape[1], self.expression.counts.shape[1]
        moved = other.counts @ csr_array((np.ones(len(ours)), (theirs, ours)), shape)
        own = self.counts.multiply(np.isin(np.arange(shape[1]), ours))
        names = [
            *self.expression.cells,
            *(f"{len(self.types)}_{cell}" for cell in other.expression.cells),
        ]
        return self._with(names, vstack([own, moved], "csr"), np.append(self.types, other.types))

    def _with(self, names: list[str], counts: csr_array, types: np.ndarray) -> Self:
        grouped = Counts.of(csr_array(counts).sorted_indices())
        expression = replace(self.expression, cells=names, counts=grouped)
        return type(self)(Sample.of(expression=expression, genome=self.sample.genome), types)

    def solve(self, *reference: str, **params: Any) -> Result:
        """By the default method, with these types named as normal."""
        named = {
            cell: x
            for cell, x in zip(self.expression.cells, self.types, strict=True)
            if x in reference
        }
        return analyse(self.sample.but(references=named), Params(compare="none", **params)).result


@cache
def read_cells(name: str) -> Cells:
    folder = folder_of(name)
    counts = next(
        x for x in (folder / "expression.tsv.gz", folder / "counts.matrix.gz") if x.exists()
    )
    types = [*folder.glob("annotations.*"), *folder.glob("labels.tsv"), None][0]
    params = Params(genome="hg19" if name in _HG19 else None)
    reading = read_inputs(Inputs(expression=counts, labels=types), params, Journal())
    labels = reading.labels or {}
    return Cells(reading.sample, np.array([labels.get(x, "") for x in reading.sample.cells.names]))


def calls_of(result: Result) -> np.ndarray:
    return np.array([cell.call for cell in result.cells])


def clones_of(result: Result) -> np.ndarray:
    """Each unassigned cell is a clone of its own."""
    return np.array([cell.clone or -row for row, cell in enumerate(result.cells)])


def with_doublets(cells: Cells, tumour: Bools, share: float, seed: int) -> Cells:
    rng, counts = np.random.default_rng(seed), cells.counts
    one, other = (rng.choice(np.flatnonzero(x), round(share * len(x))) for x in (tumour, ~tumour))
    return cells.plus(counts[one] + counts[other], "doublet")


def with_droplets(cells: Cells, droplets: int, molecules: int, seed: int) -> Cells:
    rng = np.random.default_rng(seed)
    totals = rng.lognormal(np.log(molecules), 0.35, droplets).astype(int)
    return cells.plus(ambient(cells.counts, totals, rng), "droplet")


def arm_states(result: Result, arms: list[str]) -> Floats:
    """(cells, arms) 1 or -1 where the cell's clone has gained or lost most of the arm."""
    states = np.zeros((result.k + 1, len(arms)))
    for clone in result.clones:
        for event in clone.events:
            states[clone.id, np.isin(arms, event.arms)] = 1 if event.state == "gain" else -1
    return states[[cell.clone or 0 for cell in result.cells]]


def dna_of_crc04() -> tuple[list[str], Floats]:
    """The arms, and (cells, arms) log2 ratios of each cell's DNA to its median arm, or NaN."""
    expression = read_cells("crc04").expression
    table = pd.read_csv(folder_of("crc04") / "dna_gene_copies.tsv.gz", sep="\t", index_col=0)
    copies = table.reindex(np.array(expression.genes)[expression.placed], columns=expression.cells)
    arms = {
        arm.name: copies[inside].mean()
        for arm, inside in arm_features(expression.loci, "hg38")
        if copies[inside].notna().any(axis=1).sum() >= _ARM_GENES
    }
    logs = np.log2(np.column_stack(list(arms.values())))
    return list(arms), logs - np.median(logs, axis=1, keepdims=True)


def dna_of_sa501() -> tuple[list[str], Floats]:
    """The arms, and (clones, arms) log2 ratios of each DNA clone to its median arm."""
    loci = read_cells("sa501").expression.loci
    table = pd.read_csv(folder_of("sa501") / "dna_segments.tsv", sep="\t")
    copies = np.full((table.clone.nunique(), len(loci)), np.nan)
    chrom, middle = np.array(loci.chromosomes)[loci.chrom], loci.middles()
    for clone, x in zip(table.clone.factorize()[0], table.itertuples(), strict=True):
        copies[clone, (chrom == x.chrom) & (x.start <= middle) & (middle <= x.end)] = x.copies
    known = np.isfinite(copies).all(axis=0)
    arms = {x.name: copies[:, inside & known] for x, inside in arm_features(loci, "hg19")}
    arms = {name: x.mean(axis=1) for name, x in arms.items() if x.shape[1] >= _ARM_GENES}
    logs = np.log2(np.column_stack(list(arms.values())))
    return list(arms), logs - np.median(logs, axis=1, keepdims=True)


def true_states(logs: Floats) -> Floats:
    """NaN between neutral and changed."""
    return np.select([abs(logs) >= _CHANGED, abs(logs) < _NEUTRAL], [np.sign(logs), 0], np.nan)


def precision_and_recall(called: Floats, true: Floats) -> tuple[float, float]:
    true = np.broadcast_to(true, called.shape)
    right = np.sum((called == true) & (true != 0))
    return right / max(np.sum((called != 0) & np.isfinite(true)), 1), right / np.sum(abs(true) == 1)
