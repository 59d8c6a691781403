"""Real counts at germline SNPs, as they are and with their phase taken away or a clone planted."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from benchmarks.reference import folder_of
from caisc_engine.core.arrays import Bools, Ints
from caisc_engine.core.journal import Journal
from caisc_engine.core.sample import Sample, SnpCounts
from caisc_engine.inputs import Inputs
from caisc_engine.io import read_inputs
from caisc_engine.params import Params
from caisc_engine.pipeline import analyse
from caisc_engine.results import Result


def read(name: str, **files: str) -> Sample:
    inputs = Inputs(**{field: folder_of(name) / file for field, file in files.items()})
    return read_inputs(inputs, Params(), Journal()).sample


def snps_of(sample: Sample) -> SnpCounts:
    snps = sample.assay("snps", SnpCounts)
    assert snps
    return snps


def table(name: str, file: str) -> pd.DataFrame:
    return pd.read_csv(folder_of(name) / file, sep="\t")


def alone(snps: SnpCounts) -> Result:
    return analyse(Sample.of(snps=snps)).result


def some_cells(snps: SnpCounts, rows: Ints) -> SnpCounts:
    cells = [snps.cells[row] for row in rows]
    return replace(snps, cells=cells, depth=snps.depth[rows], alt=snps.alt_matrix()[rows].data)


def swapped(snps: SnpCounts, entries: Bools) -> SnpCounts:
    return replace(snps, alt=np.where(entries, snps.depth.data - snps.alt, snps.alt))


def unphased(snps: SnpCounts) -> SnpCounts:
    """As a pile-up, which knows no genotypes."""
    return replace(snps, phase=0 * snps.phase, heterozygous=snps.heterozygous & False)


def thinned(snps: SnpCounts, reads: float, rng: np.random.Generator) -> SnpCounts:
    """To this many reads in the mean cell."""
    depth = snps.depth
    alt, ref = rng.binomial(
        [snps.alt, depth.data - snps.alt], reads * len(snps.cells) / depth.sum()
    )
    left = csr_array(
        ((alt + ref).astype(np.int32), depth.indices, depth.indptr), depth.shape
    ).copy()
    left.eliminate_zeros()
    return replace(snps, depth=left, alt=alt[alt + ref > 0].astype(np.int32))


@cache
def cell_lines() -> tuple[SnpCounts, dict[str, str], Ints]:
    """`ov2295-rna` unphased, each cell's line, and each SNP's haplotype in its block, 1 or -1."""
    snps = snps_of(read("ov2295-rna", snps="block_counts.tsv.gz"))
    turned = np.random.default_rng(0).random(len(snps.variants)) < 0.5
    lines = table("ov2295-rna", "labels.tsv").set_index("cell").label.to_dict()
    return unphased(swapped(snps, turned[snps.depth.indices])), lines, 1 - 2 * turned


def one_line(name: str) -> SnpCounts:
    snps, lines, _ = cell_lines()
    return some_cells(snps, np.flatnonzero([lines[cell] == name for cell in snps.cells]))


def with_mirrored(
    snps: SnpCounts, chrom: str, start: int, share: float, rng: np.random.Generator
) -> tuple[SnpCounts, Bools]:
    """With the haplotypes of 20 Mb swapped in some cells, and which those are."""
    loci, depth = snps.loci, snps.depth
    inside = (loci.chrom == loci.chromosomes.index(chrom)) & (abs(loci.start - start - 1e7) < 1e7)
    chosen = rng.permutation(len(snps.cells)) < share * len(snps.cells)
    return swapped(snps, inside[depth.indices] & np.repeat(chosen, np.diff(depth.indptr))), chosen


def thyroid() -> tuple[Sample, dict[str, str]]:
    """`atc2`, and its normal cells and the two sides of the 5q loss by Numbat."""
    labels = table("atc2", "labels.tsv").set_index("cell").label
    calls = table("atc2", "numbat_cell_segments.tsv.gz").query("seg == '5b' and p_cnv > 0.5")
    labels[labels.index.isin(calls.cell) & (labels == "tumour")] = "5q lost"
    return read("atc2", expression="expression.tsv.gz", snps="cellsnp"), labels.to_dict()


def donors() -> tuple[SnpCounts, Ints]:
    """The healthy marrow of `myeloma-alleles`, and each cell's donor."""
    snps = snps_of(read("myeloma-alleles", snps="rna_normal.tsv.gz"))
    return snps, np.unique([x.partition("_")[0] for x in snps.cells], return_inverse=True)[1]
