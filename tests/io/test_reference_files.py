"""Real files, read as the field's libraries read them."""

import numpy as np
import pandas as pd
import pytest


def assert_same_counts(one, other):
    assert one.variants == other.variants
    assert (one.depth != other.depth).nnz == 0
    np.testing.assert_array_equal(one.alt, other.alt)


def test_the_cellsnp_folder_and_its_vcf_agree(read, reference_data):
    folder = read(variants=reference_data / "formats/cellsnp_folder").sample.alleles
    vcf = read(variants=reference_data / "formats/vireo_cells.cellSNP.vcf.gz").sample.alleles
    assert (folder.alt.sum(), folder.depth.sum()) == (38_330, 87_704)
    assert (folder.cells, folder.called) == (vcf.cells, vcf.called)
    assert_same_counts(folder, vcf)


def test_gatk_depths_are_cyvcf2s(read, reference_data):
    from cyvcf2 import VCF

    path = reference_data / "formats/gatk33_multisample.vcf.gz"
    depth = read(variants=path).sample.alleles.depth.toarray().T
    expected = np.array([record.format("AD").clip(0).sum(axis=1) for record in VCF(str(path))])
    np.testing.assert_array_equal(depth[expected > 0], expected[expected > 0])


def test_the_papers_rda_is_its_tables(read, reference_data):
    folder = reference_data / "gbm-mgh28-29"
    tables = read(**{name: folder / f"{name}.tsv.gz" for name in ("alt", "depth", "genotype")})
    runs = pd.read_csv(reference_data / "formats/SRR_ID.txt", sep="\t")[["Run", "Title"]]
    rda = read(
        variants=reference_data / "formats/DENDRO_input_10mutations.rda",
        cell_names=runs.to_csv(index=False),
    )
    ours, theirs = rda.sample.alleles, tables.sample.alleles
    assert ours.cells[:192] == theirs.cells[:192]
    assert (ours.called != theirs.called).nnz == 0
    assert_same_counts(ours, theirs)


def test_the_10x_folder_and_h5_agree(read, reference_data):
    folder = read(expression=reference_data / "formats/10x_v3").sample.expression
    h5 = read(expression=reference_data / "formats/10x_v3.h5").sample.expression
    assert (folder.cells, folder.symbols, folder.counts.nnz) == (h5.cells, h5.symbols, 23_866)
    assert (folder.counts.tocsr() != h5.counts.tocsr()).nnz == 0


@pytest.mark.filterwarnings("ignore")
def test_an_old_h5ad_is_anndatas(read, reference_data):
    import anndata

    path = reference_data / "formats/oligodendroglioma.h5ad"
    reading, data = read({"labels_column": "cell_type"}, expression=path), anndata.read_h5ad(path)
    np.testing.assert_array_equal(reading.sample.expression.counts.toarray(), data.X.toarray())
    assert reading.labels == data.obs["cell_type"].to_dict()
    assert reading.sample.genome == "hg19"


def test_profiles_are_pandas_to_the_last_digit(read, reference_data):
    path = reference_data / "gbm-mgh28-29/cnv_profiles.tsv.gz"
    expected = pd.read_csv(path, sep="\t", index_col=0, float_precision="round_trip")
    np.testing.assert_array_equal(
        read(cnv_profiles=path).sample.assays["cnv_profiles"].values, expected.T
    )


@pytest.mark.parametrize(
    ("name", "genome"), [("b2905-sublines", "mm10"), ("lee-gbm2", "hg19"), ("breast-10x", "hg38")]
)
def test_the_genome_follows_from_the_genes(read, reference_data, name, genome):
    assert read(expression=reference_data / name / "expression.tsv.gz").sample.genome == genome


def test_navin(read, reference_data):
    folder = reference_data / "navin-t10"
    inputs = {"bins": "bins.tsv.gz", "gc": "gc.tsv.gz", "ploidy": "cell_metadata.tsv"}
    sample = read(**{name: folder / file for name, file in inputs.items()}).sample
    assert (sample.genome, sample.bins.counts.shape) == ("hg38", (99, 5075))
    assert (sample.bins.gc[0], sample.bins.ploidy[0]) == (0.605013, 2)
