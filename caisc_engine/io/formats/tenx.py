"""Cell Ranger's .h5."""

from typing import Any

from caisc_engine.core.kernels import side_by_side
from caisc_engine.io.formats.hdf5 import read_compressed, read_strings
from caisc_engine.io.gene_identity import of_graft
from caisc_engine.io.matrix import Matrix
from caisc_engine.io.source import Source, examples


def tenx_groups(file: Any) -> list[str]:
    """The groups of an HDF5 file that hold a 10x matrix: `matrix`, or one for each genome."""
    return [name for name in file if f"{name}/barcodes" in file and f"{name}/indptr" in file]


def read_10x_h5(source: Source, file: Any) -> Matrix:
    source.report.format = "10x h5"
    genomes = tenx_groups(file)
    if len(names := of_graft(genomes, source.context.params.genome) or genomes) > 1:
        message = f"The file holds several genomes: {examples(names)}. Save the tumour's alone."
        raise source.error("ambiguous_archive", message)
    if len(genomes) > 1:
        source.note(f"Of the genomes {examples(genomes)}, read {examples(names)}.")
    group = file[names[0]]
    paths = ("features/id", "features/name") if "features" in group else ("genes", "gene_names")
    ids, symbols = (read_strings(source, group[path]) for path in paths)
    typed = "features/feature_type" in group
    kinds = read_strings(source, group["features/feature_type"]) if typed else [""] * len(ids)
    if not len(ids) == len(symbols) == len(kinds):
        raise source.damaged("its lists of features differ in length")
    cells, values = side_by_side(
        lambda: read_strings(source, group["barcodes"]),
        lambda: read_compressed(source, group, (len(group["barcodes"]), len(ids))),
    )
    return Matrix(source, cells, ids, values, symbols).only_gene_expression(kinds)
