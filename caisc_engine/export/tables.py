"""Tab-separated tables that are quick to write and safe to open in a spreadsheet."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from caisc_engine.arrays import Ints
from caisc_engine.kernels import in_blocks, thread_count

Column = NDArray[Any] | Sequence[str | None]
"""Numbers or flags as an array, text as a list. NaN, a masked value and None are written as NA."""


class Coded(NamedTuple):
    """A long column of text: `texts[code]` for each of the codes."""

    texts: Sequence[str]
    codes: Ints


MISSING = "NA"
_VALUES_PER_BLOCK = 250_000
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)\s*[=+\-@]")
_NEEDS_QUOTES = re.compile(r'["\t\r\n]')


def as_text(text: str) -> str:
    """A field that no spreadsheet runs as a formula, and that no reader splits."""
    if _FORMULA.match(text):
        text = f"'{text}"
    if _NEEDS_QUOTES.search(text):
        return '"{}"'.format(text.replace('"', '""'))
    return text


def write_table(path: Path, columns: Mapping[str, Column | Coded]) -> None:
    """Write named columns of one length."""
    fields = [_fields(column) for column in columns.values()]
    with path.open("wb") as file:
        file.write(_header(list(columns)))
        file.write(_lines(fields))


def write_records(path: Path, names: Sequence[str], records: Iterable[Mapping[str, Any]]) -> None:
    """Write these fields of a few thousand records at most. A list is joined by commas."""

    def field(value: Any) -> str | None:
        if isinstance(value, list):
            return ",".join(map(str, value)) or None
        return None if value is None else str(value)

    rows = list(records)
    write_table(path, {name: [field(row[name]) for row in rows] for name in names})


def write_matrix(
    path: Path, leading: Mapping[str, Column], names: Sequence[str], values: NDArray[Any]
) -> None:
    """Write the `leading` columns, then the (rows, names) matrix, a block of rows at a time.

    `values` may be a transposed view or a masked array.
    """
    fields = [_fields(column) for column in leading.values()]
    block_rows = max(1, _VALUES_PER_BLOCK // max(1, len(names)))
    round_rows = block_rows * thread_count()
    with path.open("wb") as file:
        file.write(_header([*leading, *names]))
        for first in range(0, len(values), round_rows):
            rows = slice(first, first + round_rows)
            file.writelines(_blocks([each[rows] for each in fields], values[rows], block_rows))


def _blocks(leading: list[pa.Array], values: NDArray[Any], block_rows: int) -> list[pa.Buffer]:
    def render(start: int, stop: int) -> pa.Buffer:
        offsets = np.arange(stop - start + 1, dtype=np.int32) * values.shape[1]
        rows = pa.ListArray.from_arrays(offsets, _fields(values[start:stop].ravel()))
        return _lines([*(each[start:stop] for each in leading), pc.binary_join(rows, "\t")])

    return in_blocks(render, len(values), block_rows)


def _header(names: list[str]) -> bytes:
    return ("\t".join(map(as_text, names)) + "\n").encode()


def _fields(column: Column | Coded) -> pa.Array:
    if isinstance(column, Coded):
        return _fields(column.texts).take(column.codes)
    if isinstance(column, np.ndarray):
        values = np.ma.getdata(column)
        missing = np.ma.getmaskarray(column) | np.isnan(values)
        return pa.array(values, mask=missing).cast(pa.string()).fill_null(MISSING)
    # Most text columns repeat a few words.
    written = {text: MISSING if text is None else as_text(text) for text in set(column)}
    return pa.array([written[text] for text in column], pa.string())


def _lines(fields: list[pa.Array]) -> pa.Buffer:
    ended = pc.binary_join_element_wise(pc.binary_join_element_wise(*fields, "\t"), "", "\n")
    whole = pa.ListArray.from_arrays([0, len(ended)], ended)
    return pc.binary_join(whole, "")[0].as_buffer()
