"""Xu et al.'s own case, with all, 5% and 1% of its reads."""

from dataclasses import replace

import pytest

from benchmarks.navin import Navin
from caisc_engine import pipeline
from caisc_engine.core.sample import Sample
from caisc_engine.params import Params


@pytest.fixture(scope="module")
def navin(reference_data):
    return Navin.read()


def score(navin, bins, method="adaptive"):
    analysis = pipeline.analyse(Sample.of(bins.cells, bins=bins), Params(k=4, method=method))
    calls = analysis.description.findings.cell_copies
    return navin.score(calls.copies, calls.ploidy, analysis.assignment.clone)


@pytest.mark.parametrize("method", ["adaptive", "published"])
@pytest.mark.parametrize(
    ("share", "seed", "least_agreement"),
    [(1, 0, 0.94), (0.05, 0, 0.94), (0.05, 1, 0.94), (0.01, 0, 0.92), (0.01, 1, 0.92)],
)
def test_calls_ploidies_and_clones(navin, share, seed, least_agreement, method):
    agreement, right_ploidy, ari = score(navin, navin.thinned(share, seed), method)
    assert agreement >= least_agreement
    assert right_ploidy >= 0.97
    assert ari >= 0.97


def test_gc_waves_do_not_pass_for_a_higher_ploidy(navin):
    agreement, right_ploidy, _ = score(navin, replace(navin.bins, gc=None, mappability=None))
    assert agreement >= 0.92
    assert right_ploidy >= 0.97
