from collections import Counter

import pytest

from caisc_engine.core.journal import Journal
from caisc_engine.simulate.design import Design
from caisc_engine.simulate.rna import simulate_rna
from tests.oracles.clusterings import describe


def outcomes(simulation, labels):
    biology, _ = describe(simulation.sample, labels, compare="none")
    counts = Counter(
        "uncertain" if call == "uncertain" else (call == "diploid") == (label == "normal")
        for cell, call in zip(simulation.sample.cells.names, biology.calls, strict=True)
        if (label := simulation.labels.get(cell))
    )
    return biology, counts


@pytest.mark.parametrize("normal_share", [0.05, 0.85])
def test_unnamed_normal_cells_are_found_whether_few_or_most(normal_share):
    design = Design(clones=2, truncal_events=12, normal_share=normal_share, references=False)
    simulation = simulate_rna(design)
    biology, counts = outcomes(simulation, simulation.labels)
    assert biology.clones[0].baseline == "found"
    assert counts[True] > 0.98 * counts.total()
    assert counts[False] <= 1


def test_normal_cells_are_found_behind_several_larger_clones_that_look_flat():
    simulation = simulate_rna(Design(seed=4, protocol="umi", references=False))
    _, counts = outcomes(simulation, simulation.labels)
    assert counts[True] > 0.98 * counts.total()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("protocol", ["full_length", "umi"])
def test_a_tumours_ancestor_is_not_taken_for_normal(seed, protocol):
    design = Design(seed=seed, protocol=protocol, cells=150, clones=2, variants=0, normal_share=0)
    simulation = simulate_rna(design)
    assert outcomes(simulation, simulation.labels)[1][False] <= 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("genes", "least_right"), [(3000, 0), (6000, 0.8)])
def test_a_tumour_with_three_events_in_few_windows_is_not_diploid(seed, genes, least_right):
    simulation = simulate_rna(Design(seed=seed, cells=150, genes=genes, variants=0))
    counts = outcomes(simulation, simulation.labels)[1]
    assert counts[False] <= 2
    assert counts[True] >= least_right * counts.total()


def test_a_tumour_cell_among_the_references_is_pointed_out():
    simulation = simulate_rna(Design(cells=200, clones=1, truncal_events=10, variants=0))
    stray = next(cell for cell, label in simulation.labels.items() if label == "A")
    sample = simulation.sample.but(
        references=simulation.sample.cells.references | {stray: "normal"}
    )
    journal = Journal()
    biology, _ = describe(sample, simulation.labels, journal)
    calls = dict(zip(sample.cells.names, biology.calls, strict=True))
    assert calls.pop(stray) == "aneuploid"
    assert {calls[cell] for cell in simulation.sample.cells.references} == {"diploid"}
    assert [warning.code for warning in journal.warnings] == ["aneuploid_reference"]
    assert stray in journal.warnings[0].message
