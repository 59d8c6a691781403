"""Small tables of text: groups, positions, new names."""

from dataclasses import dataclass

import numpy as np

from caisc_engine.core.arrays import Floats
from caisc_engine.io.formats.xlsx import as_text
from caisc_engine.io.source import Source, shown
from caisc_engine.io.text import dialect


@dataclass(frozen=True)
class SideTable:
    source: Source
    rows: list[list[str]]
    """Titles and the header included; no blank rows, and no blanks at the end of a row."""
    lines: list[int]
    delimiter: str

    def column(self, index: int) -> list[str]:
        return [row[index] if index < len(row) else "" for row in self.rows]

    def width(self) -> int:
        return max(map(len, self.rows), default=0)

    def body(self, first: int) -> tuple[list[str], "SideTable"]:
        """The header above row `first`, as wide as the rows, and the table from that row on."""
        body = SideTable(self.source, self.rows[first:], self.lines[first:], self.delimiter)
        header = self.rows[first - 1] if first else []
        usual = dialect.usual_width(body.rows)
        if len(header) == usual - 1 > 0 and header[0]:
            header = ["", *header]  # R gives row names no title.
        if len(header) < usual:
            header = [""] * usual
        for row, line in zip(body.rows, body.lines, strict=True):
            if len(row) > len(header):
                message = (
                    f"The row {shown(row[0])} has {len(row)} fields where {len(header)} are "
                    "expected. Put quotes around a name that contains the separator."
                )
                raise self.source.error("ragged_table", message, line)
        return header, body

    def numbers(self, index: int, what: str) -> Floats:
        """A column as float64, with NaN for missing values."""
        fields = self.column(index)
        values = np.array([dialect.as_number(field) for field in fields], np.float64)
        for row in np.flatnonzero(~np.isfinite(values)):
            if not dialect.is_missing(fields[row]):
                message = f"The {what} {shown(fields[row])} is not a plain number."
                raise self.source.error("not_a_number", message, self.lines[row])
        return values


def read_lines(source: Source) -> list[str]:
    """Every line of a small text file."""
    lines: list[str] = []
    size = 0
    for block in source.line_blocks():
        size += len(block)
        source.check_limit("max_side_file_bytes", size, "bytes in a side file")
        source.check_limit("max_features", len(lines) + block.count(b"\n"), "lines")
        lines += source.decode(block).replace("\r\n", "\n").replace("\r", "\n").split("\n")[:-1]
    return lines


def read_side_table(source: Source) -> SideTable:
    source = as_text(source)
    lines = {
        number: line
        for number, line in enumerate(read_lines(source), 1)
        if not dialect.is_blank(line) and not line.startswith(("##", "#!", "# "))
    }
    if not lines:
        raise source.error("empty_file", "The file is empty.")
    texts = list(lines.values())
    delimiter = dialect.text_delimiter(texts[:: len(texts) // 50 + 1])
    rows = [dialect.trimmed(dialect.split(line, delimiter)) or [""] for line in texts]
    end = len(rows) - (len(rows) > 1 and dialect.is_total(rows[-1][0]))
    return SideTable(source, rows[:end], list(lines)[:end], delimiter)


def read_names(source: Source) -> list[str]:
    """A list of barcodes: the first field of each line."""
    return [line.split("\t")[0].strip(' "') for line in read_lines(source) if line.strip()]
