"""An AnnData in memory gives what its file gives, and is left as it was."""

import anndata
import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.sparse import issparse

from caisc_engine import DnaDesign, InputError, Inputs, Params, run, simulate_dna
from caisc_engine.core.journal import Journal
from caisc_engine.io import read_inputs


def read(**inputs):
    return read_inputs(Inputs(**inputs), Params(), Journal()).sample


def stored_bytes(matrix):
    arrays = (matrix.data, matrix.indices, matrix.indptr) if issparse(matrix) else (matrix,)
    return [array.tobytes() for array in arrays]


def unsorted(adata):
    for first, stop in zip(adata.X.indptr, adata.X.indptr[1:], strict=False):
        for array in (adata.X.data, adata.X.indices):
            array[first:stop] = array[first:stop][::-1].copy()
    adata.X.has_sorted_indices = False


def with_zero_and_nan(adata):
    adata.X.data[[3, 8]] = 0, np.nan


def with_antibodies(adata):
    adata.var["feature_types"] = ["Antibody Capture"] * 9 + ["Gene Expression"] * (adata.n_vars - 9)


def scaled_beside_counts(adata):
    adata.layers["counts"], adata.X = adata.X, adata.X.toarray() - 0.5


FORMS = {
    "csc": lambda adata: setattr(adata, "X", adata.X.tocsc()),
    "dense": lambda adata: setattr(adata, "X", adata.X.toarray()),
    "integers": lambda adata: setattr(adata, "X", adata.X.astype(np.int64)),
    "logarithms": lambda adata: setattr(adata, "X", adata.X.log1p()),
    **{x.__name__: x for x in (unsorted, with_zero_and_nan, with_antibodies, scaled_beside_counts)},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_its_file_and_is_unchanged(adata, tmp_path, form):
    FORMS[form](adata)
    adata.write_h5ad(tmp_path / "a.h5ad")
    before = stored_bytes(adata.X)
    ours, expected = (read(expression=x).expression for x in (adata, tmp_path / "a.h5ad"))
    assert (ours.cells, ours.genes) == (expected.cells, expected.genes)
    assert stored_bytes(ours.counts.tocsr()) == stored_bytes(expected.counts.tocsr())
    assert stored_bytes(adata.X) == before


def test_a_view_a_backed_file_and_raw(adata, tmp_path):
    adata.write_h5ad(tmp_path / "a.h5ad")
    backed = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    adata.raw = adata
    for given, counts in ((adata[::2], adata.X[::2]), (backed, adata.X), (adata[:, :99], adata.X)):
        assert (read(expression=given).expression.counts.tocsr() != counts).nnz == 0


@pytest.mark.parametrize("method", ["adaptive", "published"])
def test_a_run_equals_that_of_the_file(adata, original, params, tmp_path, method):
    params = params | {"method": method, "artifacts": ["cnv_distance.tsv"]}
    ours = run(adata, params, tmp_path / "out")
    assert stored_bytes(adata.X) == stored_bytes(original.X)
    pd.testing.assert_frame_equal(adata.obs, original.obs)
    adata.write_h5ad(tmp_path / "a.h5ad")
    expected = run(Inputs(expression=tmp_path / "a.h5ad"), Params(**params))
    assert ours.k > 1
    assert (ours.cells, ours.clones, ours.ari) == (expected.cells, expected.clones, expected.ari)


def test_bins():
    bins = simulate_dna(DnaDesign(seed=1, cells=20)).sample.bins
    loci = bins.loci
    var = {"chrom": np.array(loci.chromosomes)[loci.chrom], "start": loci.start, "end": loci.end}
    adata = anndata.AnnData(bins.counts.copy(), var=pd.DataFrame(var).rename(index=str))
    adata.X[0, 0] = -1
    ours = read(bins=adata).bins
    assert np.isnan(ours.counts[0, 0]) and adata.X[0, 0] == -1
    np.testing.assert_array_equal(ours.counts[1:], bins.counts[1:])
    np.testing.assert_array_equal(ours.loci.start, loci.start)


def test_faults_are_named(adata):
    with pytest.raises(ValidationError, match="labels"):
        Inputs(labels=adata)
    with pytest.raises(ValidationError, match="clusters"):
        run(adata, {"clusters": 3})
    with pytest.raises(InputError, match="has the columns 'cell_type'"):
        run(adata, {"labels_column": "absent"})
    with pytest.raises(InputError, match="no matrix"):
        run(anndata.AnnData(obs=adata.obs))
