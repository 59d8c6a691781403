"""Clones planted in real normal cells, whose noise no simulator shares with the method.

Each count is kept with probability copies / 3, so that normal cells lose a third as well.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from benchmarks.real_cells import Cells, read_cells
from caisc_engine.copy_number.events import arm_features
from caisc_engine.core.arrays import Bools, Floats
from caisc_engine.core.counts import Counts
from caisc_engine.core.sample import Expression, Sample

# The trunk alone, and three subclones with two more arms each.
SHARES = (0.5, 0.3, 0.15, 0.05)
_TRUNK_ARMS, _BRANCH_ARMS = 4, 2
_SMALLEST_ARM = 0.015  # of the genes


@dataclass(frozen=True)
class Planted:
    sample: Sample
    labels: dict[str, str]
    """Of the cells that are not references."""
    copies: dict[str, Floats]
    """(placed genes,) by label."""


KINDS = {
    "fibroblasts": "Ovarian stroma: all fibroblasts",
    "three types": "... 60% of three cell types",
    "one arm": "... one arm in half of the fibroblasts",
    "monocytes": "Blood: all monocytes",
    "blood": "... 70% of the cells that are not T cells",
}


@cache
def _stroma() -> Cells:
    both = read_cells("ovarian-11").merged(read_cells("ovarian-13"))
    return both.only(~both.of_type("Epithelial"))


def planted(kind: str, seed: int, share: float = 1.0) -> Planted:
    """One of `KINDS`, in this share of the host's cells. T cells, and a stroma's B cells, are
    named."""
    host = read_cells("normal-pbmc3k") if kind in ("monocytes", "blood") else _stroma()
    kept, chance = np.random.default_rng([seed, 1]).random((2, len(host.types)))
    host, chance = host.only(kept < share), chance[kept < share]
    reference = np.char.endswith(host.types, " T") | host.of_type("T_cell", "B_cell")
    tumour = {
        "three types": ~reference & (chance < 0.6),
        "monocytes": np.char.endswith(host.types, "Mono"),
        "blood": ~reference & (chance < 0.7),
    }.get(kind, host.of_type("Fibroblast"))
    return plant(host.sample, tumour, reference, seed, single_arm=kind == "one arm")


def plant(
    host: Sample, tumour: Bools, reference: Bools, seed: int, single_arm: bool = False
) -> Planted:
    """With `single_arm`, half of the `tumour` cells differ by one arm, and the rest are normal."""
    expression, rng = host.expression, np.random.default_rng(seed)
    assert expression
    loci = expression.loci
    arms = [
        inside
        for _, inside in arm_features(loci, host.genome)
        if inside.mean() >= _SMALLEST_ARM and loci.autosomal()[inside].all()
    ]
    changes = [rng.choice([-1, 1]) * arms[arm] for arm in rng.permutation(len(arms))]
    copies = {"normal": np.full(len(loci), 2)}
    if single_arm:
        copies["A"] = 2 + changes[0]
        drawn = rng.choice(["normal", "A"], len(tumour))
    else:
        copies["A"] = 2 + sum(changes[:_TRUNK_ARMS])
        for name, first in zip("BCD", range(_TRUNK_ARMS, 99, _BRANCH_ARMS), strict=False):
            copies[name] = copies["A"] + sum(changes[first : first + _BRANCH_ARMS])
        drawn = rng.choice(list("ABCD"), len(tumour), p=SHARES)
    label = np.where(tumour, drawn, "normal")
    cells = np.array(expression.cells)
    sample = host.but(
        expression=thinned(expression, copies, label, rng),
        references=dict.fromkeys(cells[reference].tolist(), "reference"),
    )
    labels = dict(zip(cells[~reference].tolist(), label[~reference].tolist(), strict=True))
    return Planted(sample, labels, copies)


def thinned(
    expression: Expression, copies: dict[str, Floats], label: np.ndarray, rng: np.random.Generator
) -> Expression:
    counts, names = expression.counts.tocsr(), sorted(copies)
    kept = np.full((len(names), counts.shape[1]), 2 / 3)
    kept[:, expression.placed] = [copies[name] / 3 for name in names]
    chance = kept[np.repeat(np.searchsorted(names, label), np.diff(counts.indptr)), counts.indices]
    data = rng.binomial(counts.data.astype(int), chance).astype(np.float32)
    fewer = csr_array((data, counts.indices.copy(), counts.indptr.copy()), counts.shape)
    fewer.eliminate_zeros()
    return replace(expression, counts=Counts.of(fewer))
