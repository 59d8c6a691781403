"""DNA bins in each format, with their side files."""

import gzip

import numpy as np
import pandas as pd
import pytest

from caisc_engine.io import source
from tests.oracles import files
from tests.oracles.files import lines, tsv

SPANS = pd.DataFrame(
    [(chrom, at + 1, at + 1000) for chrom in ("chr2", "chr10", "chrX") for at in (0, 1000, 2000)],
    columns=["chrom", "start", "end"],
)
CELLS = ["a", "b", "c", "d"]
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(30, (9, 4)), columns=CELLS)
TABLE = SPANS.join(COUNTS)
BED = TABLE.assign(start=TABLE.start - 1)
REGIONS = [f"{chrom}:{start}-{end}" for chrom, start, end in SPANS.to_numpy()]
GINKGO_BINS = tsv(SPANS[["chrom", "end"]], header=["CHR", "END"], index=False)
GC = np.linspace(0.3, 0.7, 9)


def _h5ad(read):
    data = files.annotated(COUNTS.set_axis(list("123456789")))
    data.var = SPANS.set_axis(data.var_names)
    return {"bins": files.h5ad(read.new_path(), data)}


def _multicov(name=None):
    table = BED.copy()
    if name:
        table.insert(3, "name", name)
    return {"bins": tsv(table, header=False, index=False), "cell_names": lines(CELLS)}


FORMATS = {
    "table": lambda _: {"bins": tsv(TABLE, index=False)},
    "shuffled, with an index": lambda _: {"bins": TABLE[::-1].to_csv().replace("\n0,chr", "\n0,")},
    "BED with a header": lambda _: {"bins": "#" + tsv(BED, index=False)},
    "multicov": lambda _: _multicov(),
    "multicov with names": lambda _: _multicov("bin"),
    "multicov with dots": lambda _: _multicov("."),
    "regions": lambda _: {"bins": tsv(COUNTS.set_axis(REGIONS))},
    "cells in rows": lambda _: {"bins": tsv(COUNTS.set_axis(REGIONS).T)},
    "Ginkgo": lambda _: {
        "bins": files.zipped({"data": tsv(COUNTS, index=False), "variable_1000": GINKGO_BINS})
    },
    "Ginkgo's bins as gc": lambda _: {"bins": tsv(COUNTS, index=False), "gc": GINKGO_BINS},
    "h5ad": _h5ad,
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_bins(read, name):
    bins = read(**FORMATS[name](read)).sample.bins
    assert bins.cells == CELLS
    assert [bins.loci.chromosomes[code] for code in bins.loci.chrom] == list(SPANS.chrom)
    np.testing.assert_array_equal([bins.loci.start, bins.loci.end], [SPANS.start, SPANS.end])
    np.testing.assert_array_equal(bins.counts, COUNTS.T)
    assert bins.counts.dtype == np.float32
    assert bins.counts.flags.c_contiguous


@pytest.mark.parametrize(
    "gc",
    [
        tsv(SPANS.assign(mappability=1, gc=GC)[::-1], index=False),
        tsv(BED[["chrom", "start", "end"]].assign(gc=GC * 100), header=False, index=False),
        lines(GC),
    ],
)
def test_gc_follows_its_bin(read, gc):
    np.testing.assert_allclose(read(bins=tsv(TABLE, index=False), gc=gc).sample.bins.gc, GC)


def test_missing_counts_and_ploidy(read):
    text = "chrom,start,end,a,b,c\n1,1,500,,-1,NA\n1,501,900,0,2,3\n"
    bins = read(bins=text, ploidy="cell;gate;facs_ploidy\nb;x;3,5\na;y;2\n").sample.bins
    np.testing.assert_array_equal(bins.counts, [[np.nan, 0], [np.nan, 2], [np.nan, 3]])
    np.testing.assert_array_equal(bins.ploidy, [2, 3.5, np.nan])


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ("1,501,900,1,-3", "negative_count"),
        ("1,1,500,1,1", "duplicate_bin"),
        ("1,900,501,1,1", "bad_value"),
        ("1,x,900,1,1", "not_a_number"),
    ],
)
def test_faults_name_their_line(read, row, code):
    error = read.refusal(bins=f"chrom,start,end,a,b\n1,1,500,1,1\n{row}\n")
    assert (error.code, error.line) == (code, 3)


def test_gc_of_other_bins_is_refused(read):
    gc = tsv(SPANS.assign(end=SPANS.end + 50, gc=GC), index=False)
    assert read.refusal(bins=tsv(TABLE, index=False), gc=gc).code == "shape_mismatch"


@pytest.mark.parametrize(
    "extra", [{"number": range(1, 10)}, {"name": "bin", "score": 1000}, {"gc": GC, "score": 0}]
)
def test_numeric_columns_of_the_bed_are_not_cells(read, extra):
    text = tsv(BED[SPANS.columns].assign(**extra).join(COUNTS), header=False, index=False)
    np.testing.assert_array_equal(read(bins=text).sample.bins.counts, COUNTS.T)
    assert read.warnings() == ["columns_skipped"]
    assert read(bins=text, cell_names=lines(CELLS)).sample.bins.cells == CELLS


def test_an_empty_first_cell_stays_if_it_is_named(read):
    text = tsv(BED.assign(a=0), header=False, index=False)
    assert read(bins=text, cell_names=lines(CELLS)).sample.bins.cells == CELLS


def test_titles_of_deeptools_and_of_describing_columns(read):
    table = BED[SPANS.columns].assign(gc_content=GC, map=1).join(COUNTS)
    text = "#" + tsv(table.rename(columns="'{}'".format), index=False)
    assert read(bins=text).sample.bins.cells == CELLS


LONG = TABLE.melt(list(SPANS), var_name="cell_id", value_name="reads")
HMMCOPY = LONG.rename(columns={"chrom": "chr"}).assign(
    width=1000, gc=np.tile(GC, 4), map=1.0, copy=np.nan, valid=True, state=2, sample_id="s"
)
LONG_TABLES = {
    "plain": LONG.to_csv(index=False),
    "HMMcopy": gzip.compress(HMMCOPY.to_csv(index=False).encode()),
    "by bin, from R": LONG.sort_values("start", kind="stable").to_csv(sep=" ", index_label=False),
    "from a spreadsheet": "Reads;;\r\n;;\r\n" + HMMCOPY.to_csv(sep=";", decimal=",") + ";;;;\n",
    "workbook": files.xlsx(LONG),
    "with a total": LONG.to_csv(index=False) + "Total,,,,1080\n",
}


@pytest.mark.parametrize("name", LONG_TABLES)
def test_a_long_table_gives_the_bins_of_the_wide_one(read, monkeypatch, name):
    monkeypatch.setattr(source, "BLOCK_BYTES", 64)
    bins, wide = (read(bins=x).sample.bins for x in (LONG_TABLES[name], tsv(TABLE, index=False)))
    assert bins.cells == wide.cells
    np.testing.assert_array_equal(bins.counts, wide.counts)
    np.testing.assert_array_equal([bins.loci.start, bins.loci.end], [SPANS.start, SPANS.end])


def test_a_long_tables_numbered_cells_keep_their_zeros(read):
    names = {cell: f"00{number}" for number, cell in enumerate(CELLS)}
    assert read(bins=LONG.replace(names).to_csv()).sample.bins.cells == list(names.values())


def test_a_long_table_brings_its_gc(read):
    bins = read(bins=HMMCOPY[::-1].to_csv()).sample.bins
    np.testing.assert_allclose([bins.gc, bins.mappability], [GC, np.ones(9)])


def test_rows_that_a_long_table_lacks_are_zeros_only_if_it_has_none(read):
    assert read(bins=LONG[:-1].to_csv()).sample.bins.counts[-1, -1] == 0
    with_zero = LONG.assign(reads=LONG.reads - LONG.reads[:-1].min())[:-1]
    assert np.isnan(read(bins=with_zero.to_csv()).sample.bins.counts[-1, -1])


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ("chr2,1,1000,a,5", "duplicate_row"),
        ("chr2,1,1000,e,five", "not_a_number"),
        ('chr2,1,1000,e,"1,234"', "not_a_number"),
        ("chr2,1,1000,e,1,234", "ragged_table"),
        ("chr2,1,1000,e", "ragged_table"),
    ],
)
def test_faults_of_a_long_table_name_their_line(read, row, code):
    error = read.refusal(bins=f"{LONG.to_csv(index=False)}\n{row}\n")
    assert (error.code, error.line) == (code, len(LONG) + 3)


def test_a_long_table_of_states_is_not_taken_for_one_cell(read):
    states = LONG.rename(columns={"reads": "state"}).to_csv(index=False)
    assert "long table" in read.refusal(bins=states).message
    assert "long table" in read.refusal(cnv_profiles=states).message
