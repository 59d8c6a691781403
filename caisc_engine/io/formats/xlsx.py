"""Workbooks: the first sheet that holds a table is read as tab-separated text."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from caisc_engine.io.archive import single_file, spill
from caisc_engine.io.source import Source, shown
from caisc_engine.io.text.dialect import is_value

_LAST_ROW = 2**20
_SAMPLED_ROWS = 60
_NOTES_TITLE = re.compile(r"notes?|read.?me|info\w*|about|legend|description|contents|cover", re.I)


def as_text(
    source: Source, wanted: str = "a table, as UTF-8 text or .xlsx", numeric: bool = False
) -> Source:
    """The delimited text that an input holds, whether zipped, in a workbook or as it is.

    If `numeric`, a matrix of numbers is looked for among the sheets.
    """
    source = single_file(source)
    if source.kind not in ("text", "xlsx"):
        raise source.wrong_format(wanted)
    if source.report.format == "unknown":
        source.report.format = "table" if source.kind == "text" else "xlsx"
    if source.kind == "text":
        return source
    with source.parsing(), warnings.catch_warnings(action="ignore"):
        return spill(source, _lines(source, numeric))


def _lines(source: Source, numeric: bool) -> Iterator[bytes]:
    from openpyxl import load_workbook

    with zipfile.ZipFile(source.path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    source.check_limit("max_side_file_bytes", size, "bytes in a workbook once unpacked")
    with source.path.open("rb") as file:
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
        sheet = sheets[0]
        if len(sheets) > 1:
            sheet = max(sheets, key=lambda each: _merit(source, each, numeric))
            source.note(f"Read the sheet {shown(sheet.title)}.")
        yield from _sheet_lines(source, sheet)


def _merit(source: Source, sheet: Any, numeric: bool) -> tuple[bool, ...]:
    """Notes are known by their sheet's title, by their sentences, or by their lack of numbers."""
    rows = [list(filter(None, row)) for _, row in islice(_rows(source, sheet), _SAMPLED_ROWS)]
    sentences = sum(max(x.count(" ") for x in row) >= (1 if len(row) == 1 else 5) for row in rows)
    values = [is_value(field) for row in rows for field in row[1:]]
    return (
        bool(rows),
        sheet.sheet_state == "visible",
        not numeric or 2 * sum(values) > len(values),
        not _NOTES_TITLE.fullmatch(sheet.title.strip()),
        2 * sentences < len(rows),
    )


def _rows(source: Source, sheet: Any) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, with their numbers. The library fills in every gap between."""
    sheet.reset_dimensions()
    fields, packed = 0, source.path.stat().st_size
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > _LAST_ROW:
            raise source.damaged(f"it has a row past a worksheet's last, {_LAST_ROW:,}")
        if row:
            fields += len(row)
            source.check_limit(
                "max_expansion", fields // packed, "fields for each byte of the file"
            )
            if row.count(None) < len(row) and any(texts := list(map(_text, row))):
                yield number, texts


def _sheet_lines(source: Source, sheet: Any) -> Iterator[bytes]:
    width = size = written = 0
    for number, fields in _rows(source, sheet):
        width = max(width, len(fields))  # A sheet does not store the blanks that end a row.
        line = io.StringIO()
        line.write("\n" * (number - written - 1))
        csv.writer(line, "excel-tab").writerow(fields + [""] * (width - len(fields)))
        size, written = size + line.tell(), number
        source.check_limit("max_side_file_bytes", size, "bytes of text in a workbook")
        yield line.getvalue().encode()


def _text(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return value.date().isoformat()
    return "" if value is None else " ".join(str(value).splitlines())
