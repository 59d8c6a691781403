from collections import Counter

import numpy as np
import pytest
from scipy.sparse import csr_array

from caisc_engine.core.counts import Counts
from caisc_engine.core.journal import Journal
from caisc_engine.core.sample import BinCounts, Expression, Profiles, Sample
from caisc_engine.genome import gene_table
from caisc_engine.simulate.design import Design
from caisc_engine.simulate.dna import simulate_dna
from caisc_engine.simulate.dna_design import DnaDesign
from caisc_engine.simulate.rna import simulate_rna
from tests.oracles.clone_truth import score_events
from tests.oracles.clusterings import describe

GENES = gene_table("hg38")
PLACED = np.arange(0, len(GENES.loci), max(1, len(GENES.loci) // 9000))
LOCI = GENES.loci.take(PLACED)
SYMBOLS = [GENES.symbols[gene] for gene in PLACED]
LABELS = {f"{name}{cell}": name for name in "ABN" for cell in range(40)}
NORMALS = {cell: name for cell, name in LABELS.items() if name == "N"}


def region(chrom, start=0, end=300):
    on_chromosome = LOCI.chrom == LOCI.chromosomes.index(chrom)
    return on_chromosome & (LOCI.start >= start * 1e6) & (LOCI.start <= end * 1e6)


def dosages():
    """(cells, genes): A and B have lost 1p, and B has gained chr8."""
    trunk = np.where(region("chr1", 0, 122), 0.5, 1)
    return np.repeat([trunk, trunk * np.where(region("chr8"), 1.5, 1), trunk**0], 40, axis=0)


def expression_sample(dosage, names=SYMBOLS, scale=1, **fields):
    rng = np.random.default_rng(0)
    counts = scale * rng.poisson(rng.lognormal(-0.5, 1, len(LOCI)) * dosage).astype(np.float32)
    expression = Expression(
        list(LABELS), names, Counts.of(csr_array(counts)), np.arange(len(LOCI)), LOCI
    )
    return Sample.of(list(LABELS), expression=expression, **{"genome": "hg38", **fields})


def summary(clone):
    return [(event.label, event.arms, event.scope, event.clones) for event in clone.events]


LOSS = ("1p loss", ["1p"], "shared", [1, 2])
GAIN = ("chr8 gain", ["8p", "8q"], "private", [2])


@pytest.mark.parametrize("scale", [1, 0.37, 250])
def test_events_have_arms_ratio_and_scope_in_any_unit(scale):
    sample = expression_sample(dosages(), scale=scale, references=NORMALS)
    biology, _ = describe(sample, LABELS)
    assert [summary(clone) for clone in biology.clones] == [[LOSS], [LOSS, GAIN]]
    assert [event.ratio for event in biology.clones[1].events] == pytest.approx([0.5, 1.5], rel=0.1)
    assert biology.calls == ["aneuploid"] * 80 + ["diploid"] * 40
    burden = biology.qc["burden"].reshape(3, 40).mean(axis=1)
    assert burden == pytest.approx([*(clone.burden for clone in biology.clones), 0], abs=0.015)
    landscape = biology.cell_profiles
    on_1p = (landscape.loci.chrom == 0) & (landscape.loci.end < 100e6)
    assert landscape.log2_ratio[:80, on_1p].mean() == pytest.approx(-1, abs=0.15)
    assert np.abs(landscape.log2_ratio[80:].mean(axis=0)).max() < 0.1


def test_with_no_normal_cells_and_no_atlas_the_job_says_that_events_are_relative():
    journal = Journal()
    simulation = simulate_rna(Design(cells=150, clones=1, variants=0, normal_share=0))
    biology, _ = describe(simulation.sample, simulation.labels, journal)
    assert "diploid" not in biology.calls
    assert {clone.baseline for clone in biology.clones} == {"sample"}
    assert "relative_to_sample" in [warning.code for warning in journal.warnings]


def test_an_unknown_genome_leaves_only_the_arms_out():
    biology, _ = describe(expression_sample(dosages(), references=NORMALS, genome=None), LABELS)
    assert [(event.chrom, event.arms) for event in biology.clones[0].events] == [("chr1", [])]


@pytest.mark.parametrize(("protocol", "recall"), [("full_length", 0.95), ("umi", 0.85)])
def test_simulated_events_are_found(protocol, recall):
    counts = Counter()
    for seed in range(4):
        simulation = simulate_rna(Design(seed=seed, protocol=protocol, variants=0, cells=300))
        biology, names = describe(simulation.sample, simulation.labels, compare="none")
        counts += score_events(biology.clones, dict(enumerate(names, 1)), simulation.truth)
    assert counts["true matched"] >= recall * counts["true"] > 80
    assert counts["called matched"] >= 0.94 * counts["called"]


def profile_sample(transform, placed=True):
    values = dosages() * np.random.default_rng(0).lognormal(0, 0.3, (120, len(LOCI)))
    positions = (np.arange(len(LOCI)), LOCI) if placed else ()
    profiles = Profiles(list(LABELS), SYMBOLS, transform(values), *positions)
    return Sample.of(list(LABELS), cnv_profiles=profiles, genome="hg38")


@pytest.mark.parametrize("transform", [np.abs, np.log2, lambda ratio: 2 * ratio])
def test_ready_profiles_may_be_ratios_logarithms_or_copies(transform):
    biology, _ = describe(profile_sample(transform), LABELS)
    assert [summary(clone) for clone in biology.clones] == [[LOSS], [LOSS, GAIN], []]
    assert biology.calls == ["aneuploid"] * 80 + ["diploid"] * 40


def test_profiles_centred_on_their_own_mean_do_not_make_the_majority_normal():
    biology, _ = describe(profile_sample(lambda ratio: ratio / ratio.mean(axis=0)), LABELS)
    assert set(biology.calls) == {"uncertain"}


def test_profiles_without_positions_still_give_calls_and_a_tree():
    journal = Journal()
    biology, _ = describe(profile_sample(np.abs, placed=False), LABELS, journal)
    assert [warning.code for warning in journal.warnings] == ["no_positions"]
    assert biology.cell_profiles is None
    assert [clone.call for clone in biology.clones] == ["aneuploid", "aneuploid", "diploid"]
    assert {node.id: node.parent for node in biology.tree.nodes}["clone2"] == "clone1"


def test_each_clone_takes_its_events_from_the_best_source_that_has_its_cells():
    loci = simulate_dna(DnaDesign(cells=10, bins=1500)).bins.loci
    counts = np.random.default_rng(0).poisson(np.where(loci.chrom == 1, 30, 60), (40, len(loci)))
    bins = BinCounts(list(LABELS)[:40], loci, counts.astype(np.float32))
    biology, _ = describe(expression_sample(dosages(), references=NORMALS, bins=bins), LABELS)
    assert biology.calls == ["aneuploid"] * 80 + ["diploid"] * 40
    assert [(event.chrom, event.scope) for event in biology.clones[0].events] == [
        ("chr2", "private")
    ]
    assert [event.label for event in biology.clones[1].events] == ["1p loss", "chr8 gain"]
    assert [clone.baseline for clone in biology.clones] == ["absolute", "reference"]
    assert biology.cell_profiles.measured().all()
