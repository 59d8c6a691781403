"""`report.html`: one file with the words, the data and the code that draws it."""

import logging
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from caisc_engine.analysis import Analysis
from caisc_engine.report import palette, phrases, words
from caisc_engine.report.cell_data import cell_table, dna_cells
from caisc_engine.report.charts import CHARTS
from caisc_engine.report.heatmap import heatmap
from caisc_engine.report.packing import pack
from caisc_engine.report.view import View

logger = logging.getLogger(__name__)

FIGURES: dict[str, Callable[[View], object]] = {
    "heatmap": lambda view: (drawn := heatmap(view)) and {"map": drawn, "cells": cell_table(view)},
    "dna": dna_cells,
    **CHARTS,
}
_PROSE: dict[str, Callable[[View], object]] = {"summary": words.summary, "methods": words.methods}
_SCRIPTS = ("data.js", "plot.js", "charts.js", "heatmap.js", "dna.js", "main.js")
_SCRIPTS_GO_HERE = b"<!-- scripts -->"
_MOST_CELLS_LISTED = 200


def write_report(analysis: Analysis, path: Path) -> list[str]:
    """A part that fails is left out. Returns a warning for each, which the page shows too."""
    view, parts, packed = View(analysis), dict[str, Any](), dict[str, bytes]()
    failures: list[str] = []
    for name, make in (_PROSE | FIGURES).items():
        try:
            if part := make(view):
                if name in FIGURES:
                    packed[name] = pack(part)
                parts[name] = part
        except Exception as error:
            logger.exception("Could not make the report's %s", name)
            failures.append(
                f"The report lacks its `{name}` ({type(error).__name__}). The result is complete."
            )
    before, after = _render(view, parts, failures).encode().split(_SCRIPTS_GO_HERE)
    packed["palette"] = pack(palette.FOR_SCRIPTS)
    # These megabytes need no escaping, and would only be slowed by the template.
    with path.open("wb") as file:
        file.write(before)
        for name, data in packed.items():
            file.write(
                b'<script type="text/plain" id="%b-data">%b</script>' % (name.encode(), data)
            )
        file.writelines([_scripts(), after])
    return failures


def _render(view: View, parts: dict[str, Any], failures: list[str]) -> str:
    result, aside = view.result, np.flatnonzero(view.set_aside)
    return _template().render(
        result=result,
        parts=parts,
        baseline=words.baseline(view),
        warnings=[warning.message for warning in result.warnings] + failures,
        params=result.provenance.params.model_dump(mode="json"),
        set_aside=[result.cells[cell] for cell in aside[:_MOST_CELLS_LISTED]],
        set_aside_count=len(aside),
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "colour": palette.clone_colour,
        "counted": phrases.counted,
        "listed": phrases.listed,
    }
    return environment.get_template("report.html.jinja")


@cache
def _scripts() -> bytes:
    # Finding plotly's bundle by its folder spares the import of the package.
    plotly = find_spec("plotly")
    assert plotly and plotly.origin
    bundle = (Path(plotly.origin).parent / "package_data" / "plotly.min.js").read_bytes()
    own = b"\n".join(files(__package__).joinpath("assets", name).read_bytes() for name in _SCRIPTS)
    return b'<script>%b</script><script type="module">%b</script>' % (bundle, own)
