"""Workbooks: the first sheet that holds anything is read as a tab-separated table."""

import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from caisc_engine.io.archive import single_file, spill
from caisc_engine.io.source import Source, shown


def as_text(source: Source, wanted: str = "a table, as UTF-8 text or .xlsx") -> Source:
    """The delimited text that an input holds, whether zipped, in a workbook or as it is."""
    source = single_file(source)
    if source.kind not in ("text", "xlsx"):
        raise source.wrong_format(wanted)
    if source.report.format == "unknown":
        source.report.format = "table" if source.kind == "text" else "xlsx"
    if source.kind == "text":
        return source
    with source.parsing(), warnings.catch_warnings(action="ignore"):
        return spill(source, _lines(source))


def _lines(source: Source) -> Iterator[bytes]:
    from openpyxl import load_workbook

    with zipfile.ZipFile(source.path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    source.check_limit("max_side_file_bytes", size, "bytes in a workbook once unpacked")
    with source.path.open("rb") as file:
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
        for sheet in sorted(sheets, key=lambda sheet: sheet.sheet_state != "visible"):
            sheet.reset_dimensions()
            if (yield from _sheet_lines(source, sheet)):
                if len(sheets) > 1:
                    source.note(f"Read the sheet {shown(sheet.title)}.")
                return


def _sheet_lines(source: Source, sheet: Any) -> Any:
    """Yield each row as a line, and return whether any held a value."""
    width = size = 0
    for row in sheet.iter_rows(values_only=True):
        fields = [_text(value) for value in row]
        # A sheet does not store the blanks that end a row.
        width = max(width, len(fields) if any(fields) else 0)
        line = io.StringIO()
        csv.writer(line, "excel-tab").writerow(fields + [""] * (width - len(fields)))
        size += line.tell()
        source.check_limit("max_side_file_bytes", size, "bytes of text in a workbook")
        yield line.getvalue().encode()
    return width > 0


def _text(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return value.date().isoformat()
    return "" if value is None else " ".join(str(value).splitlines())
