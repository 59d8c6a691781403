import anndata
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from caisc_engine import Design, simulate_rna


@pytest.fixture(scope="package")
def original():
    simulation = simulate_rna(Design(seed=1, cells=240, genes=5000))
    expression, normal = simulation.sample.expression, simulation.sample.cells.references
    cells = expression.cells
    obs = {
        "cell_type": pd.Categorical(["normal" if x in normal else "tumour" for x in cells]),
        "truth": [simulation.labels.get(x) for x in cells],
    }
    var = pd.DataFrame(index=expression.genes)
    return anndata.AnnData(csr_matrix(expression.counts.tocsr()), pd.DataFrame(obs, cells), var)


@pytest.fixture
def adata(original):
    return original.copy()


@pytest.fixture(scope="package")
def params():
    columns = {"annotations_column": "cell_type", "labels_column": "truth"}
    return {**columns, "reference_groups": ["normal"]}
