"""The manual's examples run, its links lead somewhere, and its generated page is current."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from caisc_engine import Design, Result, simulate_rna
from scripts.describe_parameters import page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(name, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / name).read_text(), re.DOTALL)


def shell(script, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(
        ["sh", "-e", "-c", script], cwd=folder, env=os.environ | {"PATH": path}, check=True
    )


def result_in(folder):
    return Result.model_validate_json((folder / "result" / "result.json").read_bytes())


def test_the_parameter_page_is_current():
    assert (ROOT / "docs" / "parameters.md").read_text() == page(), "run `make generated`"


@pytest.mark.parametrize("source", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(source):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", source.read_text()):
        linked = source.parent / target if target else source
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings}


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [path.name for path in PAGES[1:] if f"(docs/{path.name})" not in readme] == []


def test_the_python_example(tmp_path):
    example = blocks("docs/python-api.md", "python")[0]
    (tmp_path / "example.py").write_text(example)
    shell("caisc simulate --cells 200 --out sample && python example.py", tmp_path)
    assert result_in(tmp_path).ari.fused > 0.9


@pytest.mark.parametrize(
    ("position", "files", "artifact"),
    [
        (
            0,
            {
                "counts.matrix.gz": "oligodendroglioma/counts.matrix.gz",
                "gene_order.txt": "oligodendroglioma/gene_order.txt",
                "annotations.txt": "oligodendroglioma/annotations.txt",
            },
            "events.tsv",
        ),
        (1, {"input.rda": "formats/DENDRO_demo.rda"}, "genotypes.tsv"),
        (
            2,
            {
                "snv.tsv": "gbm-mgh28-29/caisc_snv_distance.tsv.gz",
                "cnv.tsv": "gbm-mgh28-29/caisc_cnv_distance.tsv.gz",
            },
            "fused_distance.tsv",
        ),
        (4, {"bins.tsv": "navin-t10/bins.tsv.gz", "gc.tsv": "navin-t10/gc.tsv.gz"}, "segments.seg"),
    ],
)
def test_the_migration_examples(reference_data, tmp_path, position, files, artifact):
    for name, source in files.items():
        (tmp_path / name).symlink_to(reference_data / source)
    command = blocks("docs/migrating.md", "sh")[position]
    shell(command.replace('"normal"', '"Microglia/Macrophage"'), tmp_path)
    assert result_in(tmp_path).k > 1
    assert (tmp_path / "result" / artifact).stat().st_size


def test_the_example_of_a_vcf_with_a_10x_folder(tmp_path):
    import anndata
    from scipy.io import mmwrite

    sample = simulate_rna(Design(cells=150, normal_share=0)).sample
    genes, folder = sample.expression, tmp_path / "filtered_feature_bc_matrix"
    folder.mkdir()
    mmwrite(folder / "matrix.mtx", genes.counts.tocsr().T.astype(int))
    (folder / "barcodes.tsv").write_text("".join(f"{cell}-1\n" for cell in sample.cells.names))
    (folder / "genes.tsv").write_text("".join(f"{gene}\t{gene}\n" for gene in genes.genes))
    alt, depth = sample.alleles.alt_matrix().toarray().T, sample.alleles.depth.toarray().T
    lines = [
        [
            "#CHROM",
            "POS",
            "ID",
            "REF",
            "ALT",
            "QUAL",
            "FILTER",
            "INFO",
            "FORMAT",
            *sample.cells.names,
        ]
    ]
    for variant, alts, depths in zip(sample.alleles.variants, alt, depth, strict=True):
        chrom, position, *alleles = variant.split(":")
        reads = (f"{total - some},{some}" for some, total in zip(alts, depths, strict=True))
        lines.append([chrom, position, ".", *alleles, ".", "PASS", ".", "AD", *reads])
    text = "##fileformat=VCFv4.2\n" + "".join("\t".join(line) + "\n" for line in lines)
    (tmp_path / "cells.vcf.gz").write_bytes(gzip.compress(text.encode()))

    shell(blocks("docs/migrating.md", "sh")[3], tmp_path)
    assert result_in(tmp_path).weights.keys() == {"snv", "cnv"}
    assert result_in(tmp_path).k == 5
    assert anndata.read_h5ad(tmp_path / "result" / "result.h5ad").n_obs == 150
