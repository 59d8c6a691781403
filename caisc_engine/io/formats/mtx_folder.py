"""Folders with a Matrix Market file and its names: Cell Ranger, kb-python, alevin and Parse."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from scipy.sparse import csr_array

from caisc_engine.io.archive import filtered, find, listing
from caisc_engine.io.formats.mtx import check_names, read_header, read_mtx, read_mtx_counts
from caisc_engine.io.gene_identity import of_graft
from caisc_engine.io.matrix import FEATURE_TYPES, Matrix
from caisc_engine.io.source import Source, shown
from caisc_engine.io.text.side_table import read_name_columns, read_names


@dataclass(frozen=True)
class _Layout:
    """Patterns for the ends of the files' names. Of several, the first that is found is taken."""

    format: str
    matrix: str
    cells: tuple[str, ...]
    genes: tuple[str, ...]
    cells_in_rows: bool = True


_LIST = r"[^/]*\.(tsv|txt|csv)"
_KB_NAMES = (r"\.barcodes\.txt",), (r"\.genes\.txt",)
_TENX_NAMES = (f"barcodes{_LIST}", f"cell{_LIST}"), (f"features{_LIST}", f"gene{_LIST}")
_LAYOUTS = [
    _Layout("kb-python folder", r"cells_x_genes\.total\.mtx", *_KB_NAMES),
    _Layout("kb-python folder", r"cells_x_genes\.mature\.mtx", *_KB_NAMES),
    _Layout("kb-python folder", r"cells_x_genes\.mtx", *_KB_NAMES),
    _Layout("alevin folder", r"quants_mat\.mtx", (r"_rows\.txt",), (r"_cols\.txt",)),
    _Layout("10x folder", r"(?<!count_)matrix\.mtx", *_TENX_NAMES, cells_in_rows=False),
    _Layout("10x folder", r"\.mtx", *_TENX_NAMES, cells_in_rows=False),
]
_PARSE = _Layout("Parse folder", r"\.mtx", (r"cell_metadata\.csv",), (r"genes\.csv",))


def matrix_files(files: list[Source]) -> list[Source]:
    return [file for file in files if re.search(r"\.mtx(\.gz)?$", file.member or "", re.I)]


def read_mtx_folder(source: Source, files: list[Source]) -> Matrix:
    layout, matrix = _matrix_file(source, files)
    beside = [file for file in files if _folder(file) == _folder(matrix)]
    if find(beside, r"all_genes\.csv"):
        layout = _PARSE
    source.report.format = layout.format
    source.note(f"Read {shown(matrix.member or '')}.")
    barcodes = _needed(source, beside, layout.cells, "barcodes.tsv")
    features = _needed(source, beside, layout.genes, "features.tsv (or genes.tsv)")
    cells, (genes, *columns) = _cells(barcodes, beside), read_name_columns(features)
    kinds = next((column for column in columns if column[0] in FEATURE_TYPES), None)
    other_names = next((x for x in columns[:1] if x is not kinds and len(set(x)) > 2), None)
    if symbols := find(beside, r"\.genes\.names\.txt"):
        check_names(symbols, other_names := read_names(symbols), len(genes), "features")

    shape = read_header(matrix)[:2]
    cells_in_rows = layout.cells_in_rows
    if len(cells) != len(genes) and set(shape) == {len(cells), len(genes)}:
        cells_in_rows = shape[0] == len(cells)
    check_names(barcodes, cells, shape[not cells_in_rows], "cells")
    check_names(features, genes, shape[cells_in_rows], "features")

    if "mature" in layout.matrix:
        values = _with_other_parts(source, read_mtx(matrix, cells_in_rows), beside)
    else:
        values = read_mtx_counts(matrix, cells_in_rows)
    found = Matrix(source, cells, genes, values, other_names).only_gene_expression(kinds)
    return _splice_states_summed(found) if layout.format == "alevin folder" else found


def _folder(file: Source) -> PurePosixPath:
    return PurePosixPath(file.member or "").parent


def _matrix_file(source: Source, files: list[Source]) -> tuple[_Layout, Source]:
    matrices = filtered(matrix_files(files))
    # Cell Ranger 2 has a folder for each genome.
    graft = of_graft((_folder(file).name for file in matrices), source.context.params.genome)
    matrices = [file for file in matrices if _folder(file).name in graft] or matrices
    found = ((layout, find(matrices, layout.matrix)) for layout in _LAYOUTS)
    return next((layout, matrix) for layout, matrix in found if matrix)


def _needed(source: Source, files: list[Source], patterns: tuple[str, ...], what: str) -> Source:
    if found := next(filter(None, (find(files, pattern) for pattern in patterns)), None):
        return found
    raise source.error("missing_member", f"The folder lacks {what}; it holds {listing(files)}.")


def _cells(barcodes: Source, beside: list[Source]) -> list[str]:
    """With several libraries, kb-python lists each cell's library in a file of its own."""
    cells = read_names(barcodes)
    if not (libraries := find(beside, r"\.barcodes\.prefix\.txt")):
        return cells
    check_names(libraries, prefixes := read_names(libraries), len(cells), "cells")
    return [prefix + cell for prefix, cell in zip(prefixes, cells, strict=True)]


def _with_other_parts(source: Source, mature: csr_array, beside: list[Source]) -> csr_array:
    """kb-python's `nac` workflow counts each molecule in one of three matrices."""
    for part in ("nascent", "ambiguous"):
        file = _needed(source, beside, (rf"\.{part}\.mtx",), f"cells_x_genes.{part}.mtx")
        if read_header(file)[:2] != mature.shape:
            raise file.error("shape_mismatch", "Its shape is not that of the mature counts.")
        mature = mature + read_mtx(file, cells_in_rows=True)
    source.note("Added the nascent and ambiguous counts.")
    return mature


def _splice_states_summed(matrix: Matrix) -> Matrix:
    """alevin-fry's USA mode lists the genes three times: spliced, unspliced and ambiguous."""
    genes = matrix.features[: len(matrix.features) // 3]
    if matrix.features != [f"{gene}{state}" for state in ("", "-U", "-A") for gene in genes]:
        return matrix
    matrix.source.note("Summed the spliced, unspliced and ambiguous counts.")
    values = matrix.values.tocsr()
    arrays = values.data, values.indices % len(genes), values.indptr
    summed = csr_array(arrays, (values.shape[0], len(genes)))
    summed.sum_duplicates()
    return replace(matrix, features=genes, values=summed)
