"""Other Python tools for copy number from expression, run as their own manuals show."""

from typing import Any

import anndata
import numpy as np
import pandas as pd

from caisc_engine.core.kernels import thread_count
from caisc_engine.core.sample import Sample

REFERENCE = "normal"


def as_anndata(sample: Sample) -> anndata.AnnData:
    """Counts, positions and groups in one object, which every peer and CAISC can read."""
    from scipy.sparse import csr_matrix

    expression = sample.expression
    assert expression
    loci, placed = expression.loci, expression.placed
    genes = pd.DataFrame(
        {
            "chromosome": np.array(loci.chromosomes)[loci.chrom],
            "start": loci.start,
            "end": loci.end,
        },
        index=np.array(expression.names)[placed],
    )
    groups = np.where(sample.cells.is_reference[expression.rows], REFERENCE, "tumour")
    cells = pd.DataFrame({"group": groups}, index=expression.cells)
    return anndata.AnnData(csr_matrix(expression.counts.take(genes=placed).tocsr()), cells, genes)


def infercnvpy_profiles(data: anndata.AnnData, **options: Any) -> None:
    import infercnvpy
    import scanpy

    scanpy.pp.normalize_total(data)
    scanpy.pp.log1p(data)
    if (data.obs["group"] == REFERENCE).any():
        options |= {"reference_key": "group", "reference_cat": REFERENCE}
    infercnvpy.tl.infercnv(data, n_jobs=thread_count(), **options)


def swiftcnv_profiles(data: anndata.AnnData, cutoff: float = 0.1) -> None:
    from swiftcnv.core import SwiftCNV

    autosomal = ~data.var["chromosome"].isin(["chrX", "chrY", "chrM"]).to_numpy()
    genes = data.var[autosomal].rename(columns={"chromosome": "chr"}).reset_index(names="gene")
    genes["chr"] = genes["chr"].astype(str)
    cells = pd.DataFrame(
        {"cell_name": data.obs_names, "reference": data.obs["group"].to_numpy() == REFERENCE}
    )
    tool = SwiftCNV(data.X[:, autosomal], cells, genes.assign(arm="", chr_arm=genes["chr"]))
    data.obsm["X_cnv"] = tool.run(cutoff=cutoff, smooth_by="chr", genes_window=101)


def leiden_clones(data: anndata.AnnData) -> Any:
    """infercnvpy's clustering of `X_cnv`: PCA, neighbours, Leiden. The same for every peer."""
    import infercnvpy

    infercnvpy.tl.pca(data)
    # Exact neighbours need no compiling; the approximate default fails with the locked versions.
    infercnvpy.pp.neighbors(data, transformer="sklearn")
    infercnvpy.tl.leiden(data, flavor="igraph", n_iterations=2)
    return data.obs["cnv_leiden"]


def swiftcnv_subclusters(data: anndata.AnnData, k: int) -> Any:
    """SwiftCNV's own clustering, told k. Its segmentation, which would follow, is left out."""
    from swiftcnv.hmm import get_subclusters

    tumour = (data.obs["group"] != REFERENCE).to_numpy()
    return pd.Series(get_subclusters(data.obsm["X_cnv"][tumour], k), data.obs_names[tumour])


def cnvturbo_profiles(data: anndata.AnnData) -> None:
    import cnvturbo

    data.layers["counts"] = data.X
    cnvturbo.tl.infercnv_r_compat(
        data,
        raw_layer="counts",
        reference_key="group",
        reference_cat=[REFERENCE],
        n_jobs=thread_count(),
    )


def copykat(data: anndata.AnnData) -> Any:
    """It writes into the working folder."""
    from copykat import copykat

    normal = data.obs_names[data.obs["group"] == REFERENCE].tolist() or None
    return copykat(data.to_df().T, norm_cell_names=normal, plot_genes=False, n_cores=thread_count())


def copykat_cut(found: Any, k: int) -> Any:
    """CopyKAT leaves k to the user, who cuts its tree."""
    from scipy.cluster.hierarchy import fcluster

    return pd.Series(fcluster(found.hclustering, k, "maxclust"), found.CNAmat.columns[3:])
