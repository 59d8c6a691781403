"""The `expression` input, in any format, as counts with gene positions."""

from collections.abc import Collection

import numpy as np

from caisc_engine.core.arrays import Floats
from caisc_engine.core.sample import Expression
from caisc_engine.io.archive import opened
from caisc_engine.io.formats.tenx import read_10x_folder, read_10x_h5, tenx_groups
from caisc_engine.io.gene_order import GeneOrder
from caisc_engine.io.gene_positions import (
    LEAST_SHARE,
    Origin,
    Placement,
    looks_like_gene,
    place_genes,
    symbols_of,
    too_few_placed,
)
from caisc_engine.io.matrix import Matrix, from_table, has_cells_in_rows
from caisc_engine.io.scale import to_counts
from caisc_engine.io.source import Source, examples
from caisc_engine.io.text.table import read_table
from caisc_engine.model import Genome

_BLOCK = 2**22


def read_expression_matrix(
    source: Source, known_cells: Collection[str], order: GeneOrder | None
) -> Matrix:
    files = opened(source)
    if isinstance(files, list):
        return read_10x_folder(source, files)
    if files.kind == "hdf5":
        from caisc_engine.io.formats.h5ad import read_h5ad
        from caisc_engine.io.formats.hdf5 import open_hdf5

        with open_hdf5(files) as file:
            return read_10x_h5(files, file) if tenx_groups(file) else read_h5ad(files, file)
    if files.kind not in ("text", "xlsx"):
        raise files.wrong_format("a UTF-8 table, a whole 10x folder, a 10x .h5 or an .h5ad")
    table = read_table(files)
    if table.blanks:
        source.warn("missing_values", f"{table.blanks:,} missing values were read as 0.")
    return from_table(table, has_cells_in_rows(table, known_cells, looks_like_gene(order)))


def as_expression(
    matrix: Matrix, order: GeneOrder | None, genome: Genome | None
) -> tuple[Expression, Genome | None]:
    """The counts with their genes placed, and the assembly of those places."""
    to_counts(matrix)
    symbols = symbols_of(matrix.features, matrix.other_names)
    names = [matrix.features]
    if other_names := matrix.other_names or (symbols if order else None):
        names.append(other_names)
    origin: Origin = "gene_order" if order else "built-in"
    if order is None and (own := matrix.positions) and np.mean(own.start >= 0) >= LEAST_SHARE:
        order, origin = GeneOrder(names, own), "h5ad"
    placement = place_genes(names, order, origin, genome, lambda: _gene_totals(matrix))
    matrix.source.context.report.genes = placement.report
    if not placement.is_enough():
        raise too_few_placed(matrix.source, matrix.features, placement)
    _tell(matrix.source, placement)
    expression = Expression(
        matrix.cells, matrix.features, matrix.values, placement.placed, placement.loci, symbols
    )
    return expression, placement.genome


def _gene_totals(matrix: Matrix) -> Floats:
    values, totals = matrix.values, np.zeros(len(matrix.features))
    for start in range(0, values.nnz, _BLOCK):
        span = slice(start, start + _BLOCK)
        totals += np.bincount(values.indices[span], values.data[span], len(totals))
    return totals


def _tell(source: Source, placement: Placement) -> None:
    report = placement.report
    source.note(f"{report.placed:,} genes were placed, and {report.dropped:,} were not.")
    if report.positions_from == "built-in":
        source.note(f"Positions are those of {placement.genome}; `genome` chooses another.")
    if report.dates:
        message = f"A spreadsheet turned gene names into dates: {examples(report.dates)}. "
        source.warn("genes_as_dates", f"{message}These {len(report.dates)} genes have no position.")
    if report.duplicates:
        message = f"{report.duplicates:,} rows repeat a gene; the one with most counts was placed."
        source.warn("duplicate_genes", message)
