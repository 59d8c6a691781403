"""DENDRO's input as R saves it: X (alt reads), N (depth), Z (calls), Info; loose or in a list."""

import warnings
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from caisc_engine.core.sample import AlleleCounts
from caisc_engine.io.allele_counts import allele_counts, site_name
from caisc_engine.io.archive import decompressed
from caisc_engine.io.matrix import Matrix
from caisc_engine.io.source import Source, examples
from caisc_engine.io.text.cell_tables import CellNames


def read_rda(source: Source, cell_names: CellNames) -> AlleleCounts:
    source.report.format = "DENDRO .rda"
    objects = _dendro_objects(source)
    if any(isinstance(objects.get(name), SimpleNamespace) for name in "XNZ"):
        message = "X, N and Z must be plain matrices. Convert sparse ones with `as.matrix`."
        raise source.error("unsupported_format", message)
    with source.parsing():
        arrays = {name: _numbers(objects[name]) for name in "XNZ" if name in objects}
        if len({array.shape for array in arrays.values()}) > 1 or arrays["X"].ndim != 2:
            raise source.error("shape_mismatch", "X, N and Z must be matrices of one shape.")
        rows, columns = arrays["X"].shape
        cells = _names(objects["X"], 1) or cell_names.for_columns(source, columns)
        variants = _sites(objects.get("Info"), rows) or _names(objects["X"], 0)
        variants = variants or [f"v{number + 1}" for number in range(rows)]
        alt, depth, *calls = (
            Matrix(
                source,
                _names(objects[name], 1) or cells,
                _in_order_of(objects[name], objects["X"], variants),
                csr_array(array.T),
            )
            for name, array in arrays.items()
        )
    return allele_counts(alt, depth, calls[0] if calls else None)


def _dendro_objects(source: Source) -> Mapping[str, Any]:
    import rdata

    path = decompressed(source).path
    # The library holds every array several times over.
    source.check_limit("max_values", path.stat().st_size, "bytes of R data")
    with source.parsing(), warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_file(path)
        try:
            saved = rdata.conversion.convert(parsed)
        except (AssertionError, NotImplementedError) as fault:
            message = "It holds R objects that cannot be read, such as functions. Save only "
            raise source.error("unsupported_format", f"{message}X, N, Z and Info.") from fault
    saved = saved if isinstance(saved, Mapping) else {}
    for objects in (saved, *saved.values()):
        if isinstance(objects, Mapping) and "X" in objects and "N" in objects:
            return objects
    message = "Found no matrices X (alt reads) and N (depth), loose or in one list. The file holds "
    raise source.error("missing_member", f"{message}{examples(map(str, saved), 8) or 'no list'}.")


def _numbers(matrix: Any) -> Any:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.to_numpy()
    with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN.
        values = np.ma.filled(values.astype(np.float32), 0)
    return np.where(np.isnan(values), 0, values)


def _names(matrix: Any, axis: int) -> list[str]:
    """The dimnames of a matrix (an xarray) or of a data frame; empty if it has none."""
    if hasattr(matrix, "columns"):
        return list(map(str, matrix.axes[axis]))
    if hasattr(matrix, "coords") and matrix.dims[axis] in matrix.coords:
        return list(map(str, matrix.coords[matrix.dims[axis]].values))
    return []


def _in_order_of(matrix: Any, alt: Any, variants: list[str]) -> list[str]:
    """The variants of `alt`, in the order that the row names of `matrix` give them."""
    rows, alt_rows = _names(matrix, 0), _names(alt, 0)
    if rows == alt_rows or set(rows) != set(alt_rows):
        return variants
    return list(map(dict(zip(alt_rows, variants, strict=True)).__getitem__, rows))


def _sites(info: Any, count: int) -> list[str]:
    if not hasattr(info, "iloc") or len(info) != count or info.shape[1] < 2:
        return []
    rows = info.iloc[:, :4].astype(str).to_numpy().tolist()
    return [site_name(chrom, pos.removesuffix(".0"), *rest) for chrom, pos, *rest in rows]
