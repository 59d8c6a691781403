"""The run-coded count matrix against a dense one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from caisc_engine.core.aggregate import gene_totals, sum_by_group
from caisc_engine.core.counts import Counts, row_blocks


@st.composite
def matrices(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    cells, genes = draw(st.integers(1, 12)), draw(st.sampled_from([1, 7, 8, 40, 600, 70_000]))
    dense = rng.poisson(rng.gamma(0.3, 4, genes), (cells, genes)).astype(np.float32)
    if draw(st.booleans()):  # so many values that some share a hash
        dense *= rng.random(dense.shape, np.float32)
    dense[rng.random(cells) < 0.2] = 0
    return dense, rng


@given(matrices())
def test_it_holds_the_matrix_and_no_zero(drawn):
    dense, _ = drawn
    with_zeros = csr_array(np.ones_like(dense))
    with_zeros.data[:] = dense.ravel()
    counts = Counts.of(with_zeros)
    np.testing.assert_array_equal(counts.toarray(), dense)
    assert (counts.tocsr() != csr_array(dense)).nnz == 0
    assert counts.nnz == np.count_nonzero(dense)
    np.testing.assert_array_equal(np.sort(counts.values_of(0)), np.sort(dense[0][dense[0] > 0]))


@given(matrices())
def test_parts_and_sums_equal_numpys(drawn):
    dense, rng = drawn
    counts, (height, width) = Counts.of(csr_array(dense)), dense.shape
    cells, genes = rng.integers(0, height, 5), rng.permutation(width)[: width // 2 + 1]
    np.testing.assert_array_equal(counts.take(cells, genes).toarray(), dense[cells][:, genes])
    exact = dense.astype(float)
    for columns, part in ((None, exact), (genes, exact[:, genes])):
        np.testing.assert_allclose(counts.cell_totals(columns), [part.sum(1), (part > 0).sum(1)])
    np.testing.assert_allclose(
        gene_totals(counts, np.arange(0, height, 2)), [exact[::2].sum(0), (exact[::2] > 0).sum(0)]
    )
    group, weight = rng.integers(-1, 3, height), rng.random(height)
    expected = (weight * (group == np.arange(3)[:, None])) @ exact
    np.testing.assert_allclose(sum_by_group(counts, group, 3, weight), expected)


@given(matrices())
def test_blocks_of_rows_stack_to_the_whole(drawn):
    matrix = csr_array(drawn[0])
    blocks = (Counts.of(matrix[rows]) for rows in row_blocks(matrix.indptr, 20))
    stacked = Counts.stacked(blocks, matrix.nnz, matrix.shape[1])
    np.testing.assert_array_equal(stacked.toarray(), drawn[0])


def test_droplets_take_little_over_two_bytes_an_entry():
    counts = Counts.of(csr_array(np.random.default_rng(0).poisson(0.2, (50, 20_000))))
    assert counts.nbytes < 2.1 * counts.nnz


@pytest.mark.parametrize("cells", [50, 6000])
def test_dense_sums_of_some_rows_equal_a_product_on_one_thread_or_several(cells):
    rng = np.random.default_rng(0)
    dense, rows = rng.random((cells + 9, 400)), rng.permutation(cells + 9)[:cells]
    group, weight = rng.integers(-1, 4, cells), rng.random(cells)
    expected = (weight * (group == np.arange(5)[:, None])) @ dense[rows]
    np.testing.assert_allclose(sum_by_group(dense, group, 5, weight, rows), expected)
