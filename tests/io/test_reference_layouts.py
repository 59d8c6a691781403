"""The reference files in other tools' layouts, each with the value that it is known to hold."""

import numpy as np
import pandas as pd
import pytest

from caisc_engine import Inputs, Params, run
from tests.oracles.files import lines, mtx, tsv, zipped


@pytest.fixture(scope="module")
def cases(reference_data):
    return reference_data.parent / "cases/files"


@pytest.mark.parametrize(
    ("name", "alt", "depth"),
    [
        (
            "varscan_two_alts.vcf",
            [[10, 12, 20, 0], [10, 0, 0, 1]],
            [[20, 22, 20, 20], [20, 20, 0, 20]],
        ),
        ("monovar.vcf", [[9, 0, 0]], [[19, 0, 25]]),
        ("vcf45_lad.vcf", [[9, 0]], [[19, 25]]),
        ("freebayes_ao_ro.vcf", [[9, 0]], [[19, 25]]),
        ("strelka_somatic.vcf", [[9, 0]], [[19, 25]]),
        ("integer_data_frames_with_NA.rda", [[1, 5], [0, 2], [0, 0]], [[10, 5], [20, 8], [0, 0]]),
    ],
)
def test_allele_counts(read, cases, name, alt, depth):
    alleles = read(variants=cases / name).sample.alleles
    assert alleles.alt_matrix().toarray().T.tolist() == alt
    assert alleles.depth.toarray().T.tolist() == depth


def test_a_pattern_matrix(read, cases):
    alleles = read(alt=cases / "writeMM_pattern.mtx", depth=mtx(np.ones((3, 2)))).sample.alleles
    assert alleles.alt_matrix().toarray().T.tolist() == [[1, 0], [0, 1], [1, 1]]


def test_mutect2(read, cases):
    called = read(variants=cases / "mutect2_placeholder_gt.vcf").sample.alleles.called
    assert called.toarray().T.tolist() == [[1, 0, 0], [1, 0, 1]]
    assert run(Inputs(variants=cases / "mutect2_30_cells.vcf"), Params(method="published")).k == 3


def test_copykat(cases):
    result = run(Inputs(cnv_profiles=cases / "copykat_CNA_results.txt"), Params())
    assert [cell.clone for cell in result.cells] in ([1] * 15 + [2] * 15, [2] * 15 + [1] * 15)


@pytest.mark.parametrize(
    ("name", "shape", "total"),
    [
        ("kb_nac_lognorm.h5ad", (20, 335), 10_180),
        ("zstd.h5ad", (20, 335), 10_180),
        *(
            (name, (6, 67), 1237)
            for name in (
                *("featurecounts.tsv", "htseq_summary_rows.tsv", "r_write_table_rownames"),
                *("kb_counts_filtered", "alevin", "parse_DGE_filtered"),
                *("bd_Expression_Data.st", "x.loom"),
            )
        ),
    ],
)
def test_expression(read, cases, name, shape, total):
    expression = read(expression=cases / name).sample.expression
    assert expression.counts.shape == shape
    assert expression.counts.tocsr().sum() == pytest.approx(total, abs=0.1)
    assert len(expression.placed) == shape[1]


@pytest.mark.parametrize("name", ["featurecounts.tsv", "barnyard_10x"])
def test_symbols(read, cases, name):
    assert read(expression=cases / name).sample.expression.symbols[:2] == ["MIR1302-2HG", "FUCA1"]


def test_barcodes_behind_row_numbers(read, cases):
    cells = read(expression=cases / "r_write_table_rownames").sample.cells.names
    assert cells == (cases / "barnyard_10x/barcodes.tsv").read_text().split()


def test_current_symbols(read, cases):
    assert read(expression=cases / "new_symbols.tsv").report.genes.placed == 9


@pytest.mark.parametrize("name", ["refseq.gtf", "refseq.gff3", "ensembl.gff3"])
def test_annotations(read, cases, name):
    expression = read(expression=cases / "expr.tsv", gene_order=cases / name).sample.expression
    assert len(expression.placed) == 67
    assert expression.loci.chromosomes == tuple(f"chr{name}" for name in (*range(1, 23), "X"))


def test_rat(read, cases):
    error = read.refusal(expression=cases / "rat_10x")
    assert (error.code, "ENSRNOG" in error.message) == ("genes_not_placed", True)


def _first_cells(path):
    return pd.read_csv(path, sep="\t", index_col=0, usecols=range(11))


@pytest.mark.parametrize(
    ("name", "ids"), [("breast-10x", "ENSCAFG"), ("b2905-sublines", "ENSRNOG")]
)
def test_real_symbols_under_another_species_ids(read, reference_data, name, ids):
    counts = _first_cells(reference_data / name / "expression.tsv.gz")
    features = (f"{ids}{n:011}\t{gene}\tGene Expression" for n, gene in enumerate(counts.index))
    members = {"matrix.mtx": mtx(counts), "barcodes.tsv": lines(counts)}
    error = read.refusal(expression=zipped(members | {"features.tsv": lines(features)}))
    assert (error.code, "`gene_order`" in error.message) == ("genes_not_placed", True)


def test_real_barcodes_that_went_through_r(read, reference_data):
    counts = _first_cells(reference_data / "breast-10x/expression.tsv.gz")
    groups = lines(f"{cell}-1\tdiploid" for cell in counts)
    sample = read(expression=tsv(counts.add_suffix(".1")), annotations=groups).sample
    assert sample.cells.names == [f"{cell}-1" for cell in counts]


def test_real_bins_in_a_long_table(read, reference_data):
    wide = pd.read_csv(reference_data / "navin-t10/bins.tsv.gz", sep="\t", usecols=range(9))
    long = wide.melt(["chrom", "start", "end"], var_name="cell_id", value_name="reads")
    ours, theirs = (read(bins=x.to_csv(index=False)).sample.bins for x in (long, wide))
    assert ours.cells == theirs.cells
    np.testing.assert_array_equal(ours.counts, theirs.counts)
    np.testing.assert_array_equal(ours.loci.start, theirs.loci.start)
