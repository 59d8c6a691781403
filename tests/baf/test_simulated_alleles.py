from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import vstack

from caisc_engine import run
from caisc_engine.core.sample import Sample
from caisc_engine.pipeline import analyse
from caisc_engine.simulate.design import Design
from caisc_engine.simulate.rna import simulate_rna

SNPS = {"snps": 30_000, "variants": 0, "protocol": "umi", "references": False, "empty_share": 0}
TUMOUR = {"cells": 150, "normal_share": 0.4, "clones": 3, "truncal_events": 2, "branch_events": 1}
# At half this depth, the root clone is at the limit of what alleles alone tell from normal cells.
TUMOUR["snp_reads"] = 3000
HEALTHY = {"clones": 1, "truncal_events": 0, "normal_share": 0, "expression": False}


def inside(changes, true):
    middle = (true.start + true.end) / 2
    return [x for x in changes if x.chrom == true.chrom and x.start < middle < x.end]


@pytest.fixture(scope="module", params=[True, False], ids=["with expression", "alone"])
def tumour(request, tmp_path_factory):
    design = Design(**SNPS, **TUMOUR, cnloh_events=1, mirrored=True, expression=request.param)
    simulation, out = simulate_rna(design), tmp_path_factory.mktemp("out")
    result = run(simulation.write(tmp_path_factory.mktemp("in")), out=out)
    found = pd.Series({cell.id: cell.clone for cell in result.cells})
    clones = found.groupby(simulation.labels).agg(lambda own: own.mode()[0])
    return simulation.truth, result, {x: result.clones[int(n) - 1] for x, n in clones.items()}, out


def test_clones_are_found_and_called_with_no_reference(tumour):
    _, result, clones, _ = tumour
    assert result.k == 4 and result.ari.fused > 0.9
    assert [clones[name].call for name in ("A", "B", "C", "normal")] == [
        *["aneuploid"] * 3,
        "diploid",
    ]
    assert not clones["normal"].events and not result.warnings


def test_copy_neutral_loh_is_told_from_a_loss(tumour):
    truth, _, clones, _ = tumour
    expected = {0.5: ("loss", True, 1, 0), 1: ("cnloh", True, 2, 0)}
    if not truth.design.expression:
        expected = dict.fromkeys(expected, ("imbalance", True, None, None))
    for name in "ABC":
        for true in (x for x in truth.events_of(name) if x.ratio <= 1):
            (event,) = inside(clones[name].events, true)
            assert (event.state, event.loh, event.major, event.minor) == expected[true.ratio]


def test_mirrored_losses_are_two_events_on_two_branches(tumour):
    truth, result, clones, _ = tumour
    (true,) = (x for x in truth.clones[-1].events if x.haplotype)
    branches = [node.clones for node in result.tree.nodes if inside(node.events, true)]
    assert sorted(branches) == sorted([clones[name].id] for name in "BC")
    assert [inside(clones[name].events, true)[0].scope for name in "BC"] == ["private"] * 2


def test_cells_carry_their_own_clones_loh(tumour):
    truth, result, clones, out = tumour
    (event,) = inside(clones["C"].events, next(x for x in truth.clones[-1].events if x.ratio == 1))
    table = pd.read_csv(out / "cell_events.tsv", sep="\t", index_col=0)
    carries = table[f"{event.chrom}:{event.start}-{event.end}:{event.state}"] > 0.5
    assert np.mean(carries == [cell.clone == clones["C"].id for cell in result.cells]) > 0.95


def test_alleles_alone_export_no_copy_numbers(tumour):
    truth, result, _, _ = tumour
    assert "events.tsv" in result.artifacts
    for name in ("arms.tsv", "segments.seg", "gene_copy_number.tsv"):
        assert (name in result.artifacts) == truth.design.expression


@pytest.mark.parametrize(("dropout", "phased"), [(0.2, False), (0.2, True), (0.8, False)])
def test_healthy_cells_are_one_diploid_clone(dropout, phased):
    design = Design(**SNPS, **HEALTHY, cells=200, allelic_dropout=dropout, phased=phased)
    result = analyse(simulate_rna(design).sample).result
    assert [(clone.call, clone.events) for clone in result.clones] == [("diploid", [])]


def test_two_donors_are_named_and_get_no_events():
    one = simulate_rna(Design(**SNPS, **HEALTHY, cells=100)).sample.assays["snps"]
    # The second donor is heterozygous at other sites.
    rng, depth = np.random.default_rng(0), one.depth
    share = rng.choice([0.002, 0.5, 0.998], depth.shape[1], p=[0.45, 0.35, 0.2])
    pooled = replace(
        one,
        cells=[*one.cells, *(f"other-{cell}" for cell in one.cells)],
        depth=vstack([depth, depth], format="csr"),
        alt=np.append(one.alt, rng.binomial(depth.data, share[depth.indices])),
    )
    result = analyse(Sample.of(snps=pooled)).result
    assert [(x.size, x.call, x.events) for x in result.clones] == [(100, "diploid", [])] * 2
    assert [warning.code for warning in result.warnings] == ["unrelated_clones"]
