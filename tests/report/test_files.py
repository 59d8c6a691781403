"""The report and the stand-alone figures as artifacts of a job."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest
from PIL import Image

from caisc_engine.artifacts import DEFAULT_ARTIFACTS, FIGURES
from caisc_engine.core.journal import Journal
from caisc_engine.export import write_artifacts
from caisc_engine.report import page
from caisc_engine.report.charts import CHARTS
from tests.report import analyses


def texts_of(svg):
    return {
        "".join(text.itertext()).strip() for text in ElementTree.parse(svg).iterfind(".//{*}text")
    }


def test_every_figure_is_an_artifact_that_keeps_users_text(tmp_path):
    assert set(FIGURES) == {"heatmap", *CHARTS}
    names, journal = [*(f"{name}.svg" for name in FIGURES), "heatmap.png"], Journal()
    assert not set(names) & set(DEFAULT_ARTIFACTS)
    assert write_artifacts(analyses.with_markup(), names, tmp_path, journal) == names
    assert {f"{analyses.LABEL}A", "Clone 5", "Reference"} <= texts_of(tmp_path / "heatmap.svg")
    assert any(text.startswith("<b>$v_") for text in texts_of(tmp_path / "markers.svg"))
    assert Image.open(tmp_path / "heatmap.png").width == 2160


def test_a_figure_that_does_not_apply_is_left_out_in_silence(tmp_path):
    names, journal = ["markers.png", "tanglegram.svg", "profiles.svg"], Journal()
    assert write_artifacts(analyses.dna(), names, tmp_path, journal) == ["profiles.svg"]
    assert [path.name for path in tmp_path.iterdir()] == ["profiles.svg"]
    assert not journal.warnings


def test_a_figure_that_fails_costs_only_a_warning(tmp_path, monkeypatch):
    for figures in (CHARTS, page.FIGURES):
        monkeypatch.setitem(figures, "profiles", lambda view: 1 / 0)
    names, journal = ["profiles.png", "report.html", "cells.tsv"], Journal()
    assert write_artifacts(analyses.dna(), names, tmp_path, journal) == names[1:]
    assert [warning.code for warning in journal.warnings] == ["artifact_failed"] * 2
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The report lacks its <code>profiles</code>" in html
    assert '<figure id="profiles">' not in html
    assert '<figure id="heatmap">' in html


@pytest.mark.parametrize("name", ["report.html", "clone_tree.svg"])
def test_the_same_analysis_gives_the_same_bytes(tmp_path, name):
    for folder in "ab":
        write_artifacts(analyses.dna(), [name], tmp_path / folder, Journal())
    assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_the_report_imports_no_plotting_library():
    code = "import sys, caisc_engine.report.page; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "pandas", "plotly"} & set(modules)
