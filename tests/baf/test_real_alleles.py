from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from caisc_engine import Inputs, Params, run
from caisc_engine.core.journal import Journal
from caisc_engine.core.sample import Sample
from caisc_engine.io import read_inputs
from caisc_engine.pipeline import analyse


def test_a_balanced_arm_shows_that_most_of_a_genome_is_lost(reference_data):
    folder = reference_data / "atc2"
    result = run(Inputs(expression=folder / "expression.tsv.gz", snps=folder / "cellsnp"))
    (normal,) = (clone for clone in result.clones if clone.call == "diploid")
    assert (normal.size, normal.events) == (49, [])
    losses = [event for event in result.clones[0].events if event.state == "loss"]
    assert len({arm for event in losses for arm in event.arms}) >= 30
    (event,) = (each for each in losses if each.chrom == "chr5")
    assert abs(event.start - 53e6) < 4e6 and (event.loh, event.major, event.minor) == (True, 1, 0)


def test_cell_lines_part_by_unphased_alleles(reference_data):
    folder, rng = reference_data / "ov2295-rna", np.random.default_rng(0)
    inputs = Inputs(snps=folder / "block_counts.tsv.gz", labels=folder / "labels.tsv")
    reading = read_inputs(inputs, Params(), Journal())
    snps = reading.sample.assays["snps"]
    depth, share = snps.depth, 500 * len(snps.cells) / snps.depth.sum()
    alt = np.where(rng.random(depth.shape[1])[depth.indices] < 0.5, snps.alt, depth.data - snps.alt)
    alt, ref = rng.binomial([alt, depth.data - alt], share)
    depth.data[:] = alt + ref
    alt = alt[depth.data > 0]
    depth.eliminate_zeros()
    bare = replace(snps, alt=alt, phase=0 * snps.phase, heterozygous=snps.heterozygous & False)
    result = analyse(Sample.of(snps=bare, genome="hg19")).result

    lines = pd.Series([reading.labels[cell.id] for cell in result.cells])
    table = pd.crosstab(lines, pd.Series([cell.clone for cell in result.cells]))
    assert table.max().sum() / len(lines) >= 0.99
    for clone in result.clones:
        assert {"2p", "3p", "17p", "17q"} <= {arm for x in clone.events if x.loh for arm in x.arms}


@pytest.mark.parametrize("dropped", [[], ["GT"]], ids=["phased", "unphased"])
def test_no_healthy_donor_has_an_event(reference_data, tmp_path, dropped):
    table = pd.read_csv(reference_data / "myeloma-alleles/rna_normal.tsv.gz", sep="\t")
    for _, donor in table.groupby(table.cell.str.partition("_")[0]):
        donor.drop(columns=dropped).to_csv(tmp_path / "snps.tsv", sep="\t", index=False)
        assert [clone.events for clone in run(Inputs(snps=tmp_path / "snps.tsv")).clones] == [[]]


def test_loh_from_dna_agrees_with_chisel(reference_data):
    folder = reference_data / "kim-p2"
    result = run(Inputs(bins=folder / "bins.tsv.gz", snps=folder / "calls.tsv.gz"))
    clone = next(each for each in result.clones if each.call == "aneuploid")
    table = pd.read_csv(folder / "calls.tsv.gz", sep="\t")
    table = table[table.CELL.isin([cell.id for cell in result.cells if cell.clone == clone.id])]
    table["reads"] = table.A_COUNT + table.B_COUNT
    by_bin = table.groupby(["#CHR", "START"])
    # CHISEL writes 1|1 for a bin with no reads at SNPs.
    theirs = by_bin.CORRECTED_HAP_CN.agg(lambda x: "0" in x.mode()[0])[by_bin.reads.sum() > 0]
    ours = [
        any(x.loh and x.chrom == chrom and x.start <= start + 1 <= x.end for x in clone.events)
        for chrom, start in theirs.index
    ]
    assert np.mean(theirs == ours) >= 0.95
