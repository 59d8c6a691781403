"""Tab-separated tables that are quick to write and safe to open in a spreadsheet."""

from collections.abc import Iterable, Mapping, Sequence
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from caisc_engine.core.arrays import Ints
from caisc_engine.core.text import as_text, as_texts

Column = NDArray[Any] | Sequence[str | None]
"""Numbers or flags as an array, text as a list. NaN, a masked value and None are written as NA."""


class Coded(NamedTuple):
    """A long column of text: `texts[code]` for each of the codes."""

    texts: Sequence[str]
    codes: Ints


MISSING = "NA"
_VALUES_PER_BLOCK = 100_000
_TO_TABS = bytes.maketrans(b",", b"\t")


def write_table(path: Path, columns: Mapping[str, Column | Coded]) -> None:
    """Write named columns of one length."""
    with path.open("wb") as file:
        write_rows(file, list(columns), list(columns.values()))


def write_records(path: Path, names: Sequence[str], records: Iterable[Mapping[str, Any]]) -> None:
    """Write these fields of a few thousand records at most. A list is joined by commas."""

    def field(value: Any) -> str | None:
        if isinstance(value, list):
            return ",".join(map(str, value)) or None
        if isinstance(value, bool):
            return str(value).upper()
        return None if value is None else str(value)

    rows = list(records)
    write_table(path, {name: [field(row[name]) for row in rows] for name in names})


def write_matrix(
    path: Path, leading: Mapping[str, Column], names: Sequence[str], values: NDArray[Any]
) -> None:
    """Write the `leading` columns, then the (rows, names) matrix, which may be masked or a view."""
    with path.open("wb") as file:
        write_rows(file, [*leading, *names], [*leading.values(), values])


def write_rows(file: BufferedIOBase, header: list[str], columns: Sequence[Column | Coded]) -> None:
    """A block of rows at a time. A two-dimensional array stands for several columns."""
    file.write(("\t".join(map(as_text, header)) + "\n").encode())
    arrays = [x if isinstance(x, np.ndarray) else _encoded(x) for x in columns]
    block_rows = max(1, _VALUES_PER_BLOCK // len(header))
    for first in range(0, len(arrays[0]), block_rows):
        fields = [_fields(array[first : first + block_rows]) for array in arrays]
        file.write(b"\n".join(map(b"\t".join, zip(*fields, strict=True))) + b"\n")


def _encoded(column: Sequence[str | None] | Coded) -> NDArray[np.object_]:
    if isinstance(column, Coded):
        return _encoded(column.texts)[column.codes]
    texts = as_texts([MISSING if text is None else text for text in column])
    return np.fromiter(map(str.encode, texts), object, len(texts))


def _fields(block: NDArray[Any]) -> list[bytes]:
    """Each row's text. orjson writes the shortest digits that read back exactly, and fast."""
    if block.dtype == object:
        return list(block.tolist())
    fractional = block.dtype.kind == "f"
    # Whole numbers that may be masked are never negative.
    gap, gap_text = (np.nan, b"null") if fractional else (-1, b"-1")
    rows = np.ascontiguousarray(np.ma.filled(block, gap)).reshape(len(block), -1)
    text = orjson.dumps(rows, option=orjson.OPT_SERIALIZE_NUMPY).translate(_TO_TABS)
    if block.dtype == bool:  # R reads no other spelling as logical.
        text = text.upper()
    if fractional:
        text = text.replace(b".0\t", b"\t").replace(b".0]", b"]")
    if fractional or np.ma.is_masked(block):
        text = text.replace(gap_text, MISSING.encode())
    return text[2:-2].split(b"]\t[")
