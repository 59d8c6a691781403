"""Whole analyses of public data, by the default method."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from caisc_engine.core.journal import Journal
from caisc_engine.inputs import Inputs
from caisc_engine.io import read_inputs
from caisc_engine.params import Params
from caisc_engine.pipeline import analyse
from tests.oracles.clusterings import describe


def read(folder, **files):
    inputs = Inputs(**{name: folder / file for name, file in files.items()})
    reading = read_inputs(inputs, Params(), Journal())
    return reading.sample, reading.labels


@pytest.fixture(scope="module")
def glioma(reference_data):
    files = {"expression": "counts.matrix.gz", "gene_order": "gene_order.txt"}
    sample, labels = read(reference_data / "oligodendroglioma", labels="annotations.txt", **files)
    normals = {cell: name for cell, name in labels.items() if not name.startswith("malignant")}
    return sample, labels, normals


@pytest.fixture(scope="module")
def breast(reference_data):
    return read(reference_data / "breast-10x", expression="expression.tsv.gz", labels="labels.tsv")


@pytest.mark.parametrize("method", ["adaptive", "published"])
def test_every_oligodendroglioma_clone_has_lost_1p_and_19q(glioma, method):
    sample, _, normals = glioma
    result = analyse(sample.but(references=normals), Params(k=4, method=method)).result
    assert len(result.clones) == 4
    for clone in result.clones:
        shared = [event for event in clone.events if event.scope == "shared"]
        assert {"1p", "19q"} <= {
            arm for each in shared if each.state == "loss" for arm in each.arms
        }


@pytest.mark.parametrize("seed", range(3))
def test_a_held_out_half_of_the_references_gets_no_event(glioma, seed):
    sample, labels, normals = glioma
    half = np.random.default_rng(seed).permutation(list(normals))[:21].tolist()
    biology, names = describe(sample.but(references={c: normals[c] for c in half}), labels)
    held_out = [
        each for each, name in zip(biology.clones, names, strict=True) if name in normals.values()
    ]
    assert [(clone.call, clone.events) for clone in held_out] == [("diploid", [])] * 2


@pytest.mark.parametrize("k", [1, "auto"])
def test_two_kinds_of_unnamed_normal_cell_are_found(glioma, k):
    sample, _, normals = glioma
    cells = analyse(sample, Params(k=k)).result.cells
    counts = Counter((cell.id in normals, cell.call) for cell in cells)
    assert counts[True, "aneuploid"] == counts[False, "diploid"] == 0
    assert counts[True, "diploid"] + counts[False, "aneuploid"] >= 0.97 * len(cells)


def test_calls_on_the_breast_tumour_equal_copykats(breast):
    sample, labels = breast
    cells = analyse(sample).result.cells
    assert np.mean([cell.call == labels[cell.id] for cell in cells]) >= 0.97


@pytest.mark.parametrize("kind", ["aneuploid", "diploid"])
def test_tumour_or_normal_cells_alone_are_uncertain(breast, kind):
    sample, labels = breast
    biology, _ = describe(sample, {cell: kind for cell in labels if labels[cell] == kind})
    assert set(biology.calls) == {"uncertain"}


@pytest.mark.parametrize("name", ["mixology-3cl", "b2905-sublines"])
def test_no_cell_line_is_called_diploid(reference_data, name):
    sample, _ = read(reference_data / name, expression="expression.tsv.gz")
    assert {cell.call for cell in analyse(sample).result.cells} == {"uncertain"}


def test_the_diploid_gate_of_t10_is_diploid_and_its_tumour_is_not(reference_data):
    folder = reference_data / "navin-t10"
    sample, _ = read(folder, bins="bins.tsv.gz", gc="gc.tsv.gz")
    gate = pd.read_csv(folder / "cell_metadata.tsv", sep="\t", index_col=0).subpopulation
    counts = Counter((gate.get(cell.id), cell.call) for cell in analyse(sample).result.cells)
    assert counts["D", "diploid"] == 38
    assert sum(counts[name, "aneuploid"] for name in ("H", "AA", "AB")) == 52
