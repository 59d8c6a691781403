"""Where the header, the row names and the numbers stand in a matrix saved as text."""

from collections.abc import Iterator
from dataclasses import dataclass

from caisc_engine.io import dialect
from caisc_engine.io.dialect import counts_rows, heading, is_value, trimmed
from caisc_engine.io.source import BLOCK_BYTES, Source

CHROM_TITLES = {"chr", "chrom", "chromosome", "seqname", "seqnames", "chromosomename", "contig"}
START_TITLES = {"start", "chromstart", "startpos", "startposition", "begin", "genestartbp"}
END_TITLES = {"end", "stop", "chromend", "endpos", "endposition", "geneendbp"}
GENE_TITLES = {"gene", "genes", "geneid", "genename", "genesymbol", "symbol", "ensemblgeneid"}
CELL_TITLES = {"cell", "cells", "cellid", "cellname", "barcode", "barcodes", "cellbarcode"}
_OTHER_TITLES = {"pos", "position", "abspos", "length", "width", "strand", "entrezid", "ref", "alt"}
_NOT_CELLS = (
    CHROM_TITLES | START_TITLES | END_TITLES | GENE_TITLES | CELL_TITLES | _OTHER_TITLES
) | {"gc", "mappability", "variant", "site"}

_SAMPLE_LINES = 60
_MOST_NAME_COLUMNS = 12


@dataclass(frozen=True)
class Layout:
    delimiter: str
    titles: list[str]
    """The titles of the leading columns, which name or describe the rows."""
    columns: list[str] | None
    """The names of the columns of numbers; None if there is no header."""
    width: int
    skipped_lines: int
    """The lines before the first row of numbers."""


def find_layout(source: Source, blocks: Iterator[bytes], positions: bool) -> tuple[Layout, bytes]:
    """The layout, and what was taken from `blocks` beyond the header.

    With `positions`, rows may begin with `chrom start end` and need no header.
    """
    lines, text = _first_lines(source, blocks)
    delimiter = dialect.numeric_delimiter(list(lines.values())[-5:])
    rows = {number: dialect.split(line, delimiter) for number, line in lines.items()}
    width = dialect.usual_width(list(rows.values())[len(rows) // 2 :])
    source.check_limit("max_features", width, "columns")
    first = _first_row(rows, width)
    header, *body = (row for number, row in rows.items() if number >= first)
    if positions and _is_bed(header):
        lead = max(3, _name_columns([header, *body], []))
        layout = Layout(delimiter, [""] * lead, None, len(trimmed(header)) - lead, first)
    elif not body:
        raise source.error("empty_file", "The table has a header and no rows, or only one line.")
    elif positions and _is_bare_counts(header, body):
        layout = Layout(delimiter, [], trimmed(header), len(trimmed(header)), first + 1)
    else:
        header = _with_corner(header, body)
        lead = _name_columns(body, header)
        layout = Layout(delimiter, header[:lead], header[lead:], len(header) - lead, first + 1)
    if layout.width < 1:
        message = "Found no columns of numbers. Give names, then numbers, in each row, separated "
        raise source.error("bad_table", message + "by tabs, commas, semicolons or spaces.")
    return layout, _after(text, layout.skipped_lines)


def _first_lines(source: Source, blocks: Iterator[bytes]) -> tuple[dict[int, str], bytes]:
    """The first lines that are not blank, by their number from 0, and all the text taken."""
    text, lines, at, number = b"", dict[int, str](), 0, 0
    while len(lines) < (_SAMPLE_LINES if at < BLOCK_BYTES // 8 else 8) and number < 10_000:
        if at == len(text):
            text += next(blocks, b"")
            if at == len(text):
                break
        end = _line_end(text, at)
        line = source.decode(text[at:end]).rstrip("\r\n")
        if not dialect.is_blank(line) and not line.startswith("##"):
            lines[number] = line
        at, number = end, number + 1
    if not lines:
        raise source.error("empty_file", "The file is empty.")
    return lines, text


def _line_end(text: bytes, start: int) -> int:
    feed = text.find(b"\n", start) + 1 or len(text)
    return text.find(b"\r", start, max(feed - 2 * text.endswith(b"\n", 0, feed), 0)) + 1 or feed


def _after(text: bytes, lines: int) -> bytes:
    at = 0
    for _ in range(lines):
        at = _line_end(text, at)
    return text[at:]


def _first_row(rows: dict[int, list[str]], width: int) -> int:
    """The header's line: the last full row of text before the numbers, else their first row."""
    header = None
    for number, row in rows.items():
        tail = row[max(1, min(_MOST_NAME_COLUMNS, len(row) // 2)) :][:200]
        numeric = len(row) >= width - 1 and any(tail) and 2 * sum(map(is_value, tail)) > len(tail)
        if numeric or (header is not None and len(row) >= width and row[0] and not any(row[1:])):
            return number if header is None else header
        if sum(map(bool, row)) >= max(2, min(width // 2 + 1, 50)) or len(row) == width - 1 == 1:
            header = number
    return next(iter(rows)) if header is None else min(header, *rows)


def _is_bed(row: list[str]) -> bool:
    # The numbered cells 1, 2, 3 of a header do not make a bin.
    return len(row) > 3 and dialect.as_number(row[2]) > dialect.as_number(row[1]) + 99


def _is_bare_counts(header: list[str], body: list[list[str]]) -> bool:
    """True for Ginkgo's count file: cells in the header, and nothing but numbers below."""
    titled = not header[0] or heading(header[0]) in _NOT_CELLS
    fits = len(trimmed(header)) == len(trimmed(body[0]))
    return fits and not titled and all(is_value(row[0]) for row in body)


def _with_corner(header: list[str], body: list[list[str]]) -> list[str]:
    """The header with a title for every column; R leaves out that of the row names."""
    names = trimmed(header)
    short = dialect.usual_width(body) == len(header) + 1
    if short and all(len(trimmed(row)) <= len(names) for row in body):
        # The rows end in a blank: a spare delimiter, unless blanks are this table's missing values.
        short = any("" in trimmed(row) for row in body) and heading(names[0]) not in _NOT_CELLS
    return ["", *names] if short else names


def _name_columns(body: list[list[str]], header: list[str]) -> int:
    """How many leading columns hold names, positions and the like."""
    lead = 1
    for column in range(1, min(_MOST_NAME_COLUMNS, dialect.usual_width(body) - 1)):
        fields = [row[column] for row in body if column < len(row)]
        title = heading(header[column]) if column < len(header) else ""
        words = {field for field in fields if not is_value(field)}
        textual = all(field in words or dialect.is_missing(field) for field in fields) and words
        if column == lead and (textual or title in _NOT_CELLS):
            lead += 1
        elif title in CHROM_TITLES | START_TITLES | END_TITLES or (textual and not header):
            lead = column + 1
    return lead


def without_row_numbers(titles: list[str], names: list[list[str]]) -> int:
    """1 if the first of several name columns only numbers the rows, else 0."""
    untitled = len(titles) > 1 and heading(titles[0]) in ("", "x", "unnamed0", "index")
    return int(untitled and counts_rows(names[0]))
