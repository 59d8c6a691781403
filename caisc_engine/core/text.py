"""Users' text as a field of a table."""

import re

_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)\s*[=+\-@]")
_NEEDS_QUOTES = re.compile(r'["\t\r\n]')


def without_guard(field: str) -> str:
    """The text that `as_text` was given, from a field that a CSV reader has unquoted."""
    return field[1:] if field.startswith("'") and _FORMULA.match(field[1:]) else field


def as_text(text: str) -> str:
    """A field that no spreadsheet runs as a formula, and that no reader splits."""
    if _FORMULA.match(text):
        text = f"'{text}"
    if _NEEDS_QUOTES.search(text):
        return '"{}"'.format(text.replace('"', '""'))
    return text
