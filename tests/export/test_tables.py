import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caisc_engine.export import tables


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", '=HYPERLINK("x")']
)
def test_a_formula_is_written_as_text(text, tmp_path):
    tables.write_table(tmp_path / "table", {text: [text]})
    with (tmp_path / "table").open(newline="") as file:
        assert list(csv.reader(file, delimiter="\t")) == [[f"'{text}"]] * 2


@given(st.lists(st.text("ab é細\"\t\n\r,;'", min_size=1) | st.sampled_from(["-1", "A-1", "a=b"])))
def test_other_text_comes_back_unchanged(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "texts"
    tables.write_table(path, {"text": texts, "number": np.arange(len(texts))})
    with path.open(newline="", encoding="utf-8") as file:
        assert [row[0] for row in csv.reader(file, delimiter="\t")] == ["text", *texts]


def test_a_matrix_keeps_every_digit_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_VALUES_PER_BLOCK", 20)
    values = np.random.default_rng(0).standard_cauchy((7, 23)).T
    values[3, 4] = np.nan
    rows = [f"row{row}" for row in range(23)]
    tables.write_matrix(tmp_path / "matrix", {"id": rows}, list("abcdefg"), values)
    table = pd.read_csv(tmp_path / "matrix", sep="\t", index_col=0, float_precision="round_trip")
    assert table.index.tolist() == rows
    np.testing.assert_array_equal(table, values)


@given(st.lists(st.floats(-1e9, 1e9) | st.just(np.nan), min_size=1), st.integers(0, 4))
def test_rounded_numbers_are_numpys_in_their_shortest_form(tmp_path_factory, values, decimals):
    path = tmp_path_factory.getbasetemp() / "rounded"
    tables.write_table(path, {"x": tables.Rounded(np.array(values), decimals)})
    expected = (np.format_float_positional(x + 0, trim="-") for x in np.round(values, decimals))
    assert path.read_text().split() == ["x", *(x.replace("nan", "NA") for x in expected)]
