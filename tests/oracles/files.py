"""Input files written by the libraries that users write them with."""

import io
import tarfile
import zipfile

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmwrite

from caisc_engine.genome import gene_table


def expression_frame(cells=12, genes=60, seed=0, genome="hg38"):
    """Genes x cells UMI counts, under real symbols."""
    rng = np.random.default_rng(seed)
    symbols = gene_table(genome).symbols[100 :: 30_000 // genes][:genes]
    counts = rng.poisson(rng.gamma(0.7, 4, (genes, 1)) * rng.uniform(0.5, 2, cells))
    return pd.DataFrame(counts, symbols, [f"well-{number}" for number in range(cells)])


def tsv(frame, **options):
    return frame.to_csv(**{"sep": "\t", **options})


def xlsx(frame, **options):
    file = io.BytesIO()
    frame.to_excel(file, engine="openpyxl", **options)
    return file.getvalue()


def mtx(values):
    file = io.BytesIO()
    mmwrite(file, sparse.coo_array(np.asarray(values)), symmetry="general")
    return file.getvalue()


def lines(names):
    return "".join(f"{name}\n" for name in names).encode()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def ensembl_ids(symbols):
    table = gene_table("hg38")
    return [table.ids[table.rows[symbol]] for symbol in symbols]


def tenx_members(frame, prefix=""):
    """A Cell Ranger 3 folder, with an antibody among the genes."""
    pairs = zip(ensembl_ids(frame.index), frame.index, strict=True)
    features = [f"{gene}\t{symbol}\tGene Expression" for gene, symbol in pairs]
    features.insert(3, "CD3\tCD3\tAntibody Capture")
    return {
        f"{prefix}matrix.mtx": mtx(np.insert(frame.to_numpy(), 3, 900, axis=0)),
        f"{prefix}barcodes.tsv": lines(frame.columns),
        f"{prefix}features.tsv": lines(features),
    }


def tenx_h5(path, frame, legacy=False):
    """With each cell's genes in falling order, as Cell Ranger has them."""
    import h5py

    backwards = sparse.csr_array(frame.to_numpy().T[:, ::-1])
    names = ("genes", "gene_names") if legacy else ("features/id", "features/name")
    arrays = {
        "data": backwards.data.astype(np.int32),
        "indices": len(frame) - 1 - backwards.indices.astype(np.int64),
        "indptr": backwards.indptr,
        "barcodes": np.array(list(frame.columns), "S"),
        names[0]: np.array(ensembl_ids(frame.index), "S"),
        names[1]: np.array(list(frame.index), "S"),
    }
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            options = {"chunks": (min(len(array), 97),), "compression": "gzip", "shuffle": True}
            file.create_dataset(f"{'GRCh38' if legacy else 'matrix'}/{name}", data=array, **options)
    return path


def annotated(frame, form=sparse.csr_matrix):
    import anndata

    data = anndata.AnnData(form(frame.to_numpy(np.float32).T))
    data.obs_names, data.var_names = list(frame.columns), list(frame.index)
    return data


def h5ad(path, data, **options):
    data.write_h5ad(path, **options)
    return path


VCF_HEADER = """##fileformat=VCFv4.2
##contig=<ID=1>
##FILTER=<ID=LowQual,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=AD,Number=.,Type=Integer,Description="">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">
##FORMAT=<ID=RD,Number=1,Type=Integer,Description="">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="">
"""


def vcf(cells, records):
    """Each record is `ALT FILTER FORMAT` and the samples, between spaces."""
    rows = [" ".join(["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT", *cells])]
    for position, record in enumerate(records, 1):
        alt, verdict, rest = record.split(" ", 2)
        rows.append(f"1 {position} . A {alt} . {verdict} . {rest}")
    return VCF_HEADER + "".join(row.replace(" ", "\t") + "\n" for row in rows)


def bcf(path, vcf_path):
    from cyvcf2 import VCF, Writer

    reader = VCF(str(vcf_path))
    writer = Writer(str(path), reader, "wb")
    for record in reader:
        writer.write_record(record)
    writer.close()
    return path
