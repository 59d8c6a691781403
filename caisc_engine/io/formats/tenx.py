"""Cell Ranger's output: a folder of three files, or one .h5."""

import re
from pathlib import PurePosixPath
from typing import Any

from caisc_engine.io.archive import find, listing
from caisc_engine.io.formats.mtx import check_names, read_mtx
from caisc_engine.io.matrix import Matrix
from caisc_engine.io.source import Source, examples, shown
from caisc_engine.io.text.side_table import read_lines, read_names


def read_10x_folder(source: Source, files: list[Source]) -> Matrix:
    source.report.format = "10x folder"
    matrix = _matrix_file(source, files)
    path = PurePosixPath(matrix.member or "")
    beside = [file for file in files if PurePosixPath(file.member or "").parent == path.parent]
    barcodes = find(beside, r"barcodes[^/]*\.(tsv|txt|csv)")
    features = find(beside, r"features[^/]*\.(tsv|txt)") or find(beside, r"genes[^/]*\.(tsv|txt)")
    if barcodes is None or features is None:
        lacking = "features.tsv (or genes.tsv)" if barcodes else "barcodes.tsv"
        message = f"The folder lacks {lacking}; it holds {listing(files)}."
        raise source.error("missing_member", message)
    cells = read_names(barcodes)
    rows = [line.strip().split("\t") for line in read_lines(features) if line.strip()]
    ids, symbols, kinds = ([row[k] if k < len(row) else "" for row in rows] for k in range(3))
    values = read_mtx(matrix)
    check_names(barcodes, cells, values.shape[0], "cells")
    check_names(features, ids, values.shape[1], "features")
    return Matrix(source, cells, ids, values, symbols).only_gene_expression(kinds)


def _matrix_file(source: Source, files: list[Source]) -> Source:
    matrices = [file for file in files if re.search(r"\.mtx(\.gz)?$", file.member or "")]
    filtered = [file for file in matrices if "filtered" in (file.member or "")]
    if found := find(filtered or matrices, r"\.mtx"):
        source.note(f"Read {shown(found.member or '')}.")
        return found
    message = f"Found no matrix.mtx among {listing(files)}. Give a 10x folder, or one file."
    raise source.error("missing_member", message)


def tenx_groups(file: Any) -> list[str]:
    """The groups of an HDF5 file that hold a 10x matrix: `matrix`, or one for each genome."""
    return [name for name in file if f"{name}/barcodes" in file and f"{name}/indptr" in file]


def read_10x_h5(source: Source, file: Any) -> Matrix:
    from caisc_engine.io.formats.hdf5 import read_compressed, read_strings

    source.report.format = "10x h5"
    if len(names := tenx_groups(file)) > 1:
        message = f"The file holds several genomes: {examples(names)}. Save the tumour's alone."
        raise source.error("ambiguous_archive", message)
    group = file[names[0]]
    paths = ("features/id", "features/name") if "features" in group else ("genes", "gene_names")
    cells, ids, symbols = (read_strings(source, group[path]) for path in ("barcodes", *paths))
    typed = "features/feature_type" in group
    kinds = read_strings(source, group["features/feature_type"]) if typed else [""] * len(ids)
    if not len(ids) == len(symbols) == len(kinds):
        raise source.damaged("its lists of features differ in length")
    values = read_compressed(source, group, (len(cells), len(ids)))
    return Matrix(source, cells, ids, values, symbols).only_gene_expression(kinds)
