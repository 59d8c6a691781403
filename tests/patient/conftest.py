import numpy as np
import pytest
from anndata import AnnData


@pytest.fixture
def save(tmp_path):
    """Write an `Expression` as an .h5ad, with these columns of `obs`."""

    def write(name, expression, **obs):
        data = AnnData(expression.counts.tocsr())
        data.obs_names, data.var_names = expression.cells, expression.genes
        data.obs = data.obs.assign(**{title: np.array(x) for title, x in obs.items()})
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        data.write_h5ad(path)
        return path

    return write
