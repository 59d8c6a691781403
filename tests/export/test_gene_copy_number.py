"""Genes in events, and each gene's copy number."""

import numpy as np
import pandas as pd
import pytest

from caisc_engine import export
from caisc_engine.copy_number.profile import CloneProfile
from caisc_engine.core.journal import Journal
from caisc_engine.core.loci import Loci
from caisc_engine.genome import GENOMES, chromosome_lengths, species
from caisc_engine.genome.cancer_genes import cancer_genes_in
from caisc_engine.genome.windows import Windows
from caisc_engine.pipeline import analyse
from caisc_engine.simulate.design import Design
from caisc_engine.simulate.dna import simulate_dna
from caisc_engine.simulate.dna_design import DnaDesign
from caisc_engine.simulate.rna import simulate_rna

NAME = "gene_copy_number.tsv"
CHROMOSOMES = {
    "human": {"CDKN2A": 9, "MYC": 8, "EGFR": 7, "ERBB2": 17, "MDM2": 12, "CCNE1": 19, "RB1": 13},
    "mouse": {"Cdkn2a": 4, "Myc": 15, "Trp53": 11, "Mdm2": 10, "Ccne1": 7, "Pten": 19, "Rb1": 14},
}


def written(sample, folder):
    analysis = analyse(sample)
    assert export.write_artifacts(analysis, [NAME], folder, Journal()) == [NAME]
    return analysis.result, pd.read_csv(folder / NAME, sep="\t")


def within(table, event):
    return (table.chrom == event.chrom) & (table.start >= event.start) & (table.end <= event.end)


@pytest.mark.parametrize("genome", GENOMES)
def test_each_genome_has_the_common_targets_on_their_chromosomes(genome):
    found = {
        gene: chrom
        for chrom, length in chromosome_lengths(genome).items()
        for gene in cancer_genes_in(genome, chrom, 1, length, "gain")
    }
    for gene, number in CHROMOSOMES[species(genome)].items():
        assert found[gene] == f"chr{number}"


def test_a_stretch_names_the_genes_of_its_own_assembly_and_its_usual_targets_first():
    myc_in_hg38 = ("chr8", 127_700_000, 127_737_000, "gain")
    assert cancer_genes_in("hg38", *myc_in_hg38) == ["MYC"]
    assert cancer_genes_in("hg19", *myc_in_hg38) == cancer_genes_in(None, *myc_in_hg38) == []
    gained, lost = (cancer_genes_in("hg38", "chr9", 1, 30_000_000, x) for x in ("gain", "loss"))
    assert sorted(gained) == sorted(lost)
    assert gained.index("JAK2") < gained.index("CDKN2A")
    assert lost.index("CDKN2A") < lost.index("JAK2")


def test_genes_across_a_breakpoint_in_a_gap_and_on_an_unmeasured_chromosome():
    def loci(*rows):
        return Loci(("chr1", "chr2"), *np.array(rows).T)

    segments = Windows(loci((0, 1, 100), (0, 101, 200), (0, 301, 400)), np.arange(4))
    levels = np.array([0, -1, 1]), np.array([1.04, 0.5, 1.5]), np.zeros(3)
    genes = loci((0, 5, 9), (0, 10, 105), (0, 210, 220), (0, 280, 290), (1, 5, 9))
    relative = CloneProfile(segments, *levels, "reference")
    counted = CloneProfile(segments, *levels, "absolute", neutral_copies=np.full(3, 4))
    np.testing.assert_array_equal(relative.copies_at(genes), [2, 1, 1, 3, np.nan])
    np.testing.assert_array_equal(counted.copies_at(genes), [4, 3, 3, 5, np.nan])


def test_a_man_has_one_x():
    loci = Loci(("chr1", "chrX"), *np.array([(0, 1, 100), (1, 1, 100), (1, 101, 200)]).T)
    levels = np.array([0, 0, 1]), np.array([1, 1, 2.0]), np.zeros(3)
    profile = CloneProfile(Windows(loci, np.arange(4)), *levels, "atlas")
    np.testing.assert_array_equal(profile.copies_at(loci, male=True), [2, 1, 2])


def test_every_placed_gene_of_expression_follows_the_events(tmp_path):
    sample = simulate_rna(Design(seed=1, cells=240, genes=5000)).sample
    result, table = written(sample, tmp_path)
    assert table.gene.tolist() == [sample.expression.genes[x] for x in sample.expression.placed]
    assert any(event.genes for clone in result.clones for event in clone.events)
    for clone in result.clones:
        copies = table[f"clone{clone.id}"] * (1 + (table.chrom == "chrX") * (result.sex == "male"))
        for event in clone.events:
            np.testing.assert_allclose(copies[within(table, event)], 2 * event.ratio, atol=0.01)
        untouched = ~table.chrom.isin([event.chrom for event in clone.events])
        assert set(copies[untouched].dropna()) == {2}


def test_dna_gives_whole_copies_of_the_built_in_genes(tmp_path):
    sample = simulate_dna(DnaDesign(seed=1, cells=60)).sample
    result, table = written(sample.but(genome="hg38"), tmp_path)
    events = [(clone, event) for clone in result.clones for event in clone.events if event.genes]
    assert len(table) > 20_000 and events
    for clone, event in events:
        inside = table[within(table, event)].set_index("symbol")[f"clone{clone.id}"]
        assert set(inside) == {event.copies}
        overlapping = (table.start <= event.end) & (table.end >= event.start)
        assert set(event.genes) <= set(table.symbol[overlapping & (table.chrom == event.chrom)])
