"""The page as a reader uses it, in Chromium with no network."""

import csv
from collections import Counter

import numpy as np
import pytest

from caisc_engine.report import heatmap as heatmap_module
from caisc_engine.report.charts import CHARTS
from caisc_engine.report.heatmap import heatmap
from caisc_engine.report.view import View
from tests.report import analyses
from tests.report.analyses import LABEL, MARKUP


@pytest.fixture(scope="module")
def analysis():
    return analyses.with_markup()


@pytest.fixture(scope="module")
def shared_page(opened, analysis):
    with opened(analysis) as page:
        yield page


@pytest.fixture
def page(shared_page):
    shared_page.get_by_label("Fused tree").check()
    shared_page.get_by_role("button", name="Show all").click()
    return shared_page


def spot(page, across, down):
    """The point on screen at these shares of the heatmap's width and height."""
    area = page.locator("#heatmap .xy .nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(page, start, end):
    page.mouse.move(*spot(page, *start))
    page.mouse.down()
    page.mouse.move(*spot(page, *end), steps=3)
    page.mouse.up()
    page.wait_for_function("document.querySelector('#heatmap .plot').layout.yaxis.range[1] > 0")


def hover(page, across, down):
    page.mouse.move(0, 0)
    page.locator(".tooltip").wait_for(state="hidden")
    page.mouse.move(*spot(page, across, down))
    page.locator(".tooltip").wait_for()
    return page.locator(".tooltip div").all_text_contents()


def download(page):
    with page.expect_download() as started:
        page.locator(".download").click()
    with started.value.path().open(newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def test_every_figure_is_drawn(page):
    drawn = page.locator("figure:has(.main-svg)").evaluate_all("all => all.map(each => each.id)")
    assert set(drawn) == {"heatmap", *CHARTS}


def test_hover_names_the_cell_the_genes_and_the_value(page, analysis):
    cells, landscape = heatmap(View(analysis)).orders[0].cells, analysis.description.cell_profiles
    row, window = 100, 40
    lines = hover(page, (window + 0.5) / len(landscape.windows.labels()), (row + 0.5) / len(cells))
    cell = analysis.result.cells[cells[row]]
    assert lines[0] == cell.id
    assert f"Clone {cell.clone}" in lines[1]
    assert f"Label: {analysis.labels[cell.id]}" in lines[1]
    assert lines[2].endswith(landscape.windows.labels()[window])
    value = float(lines[3].removeprefix("log2 ratio "))
    assert value == pytest.approx(landscape.log2_ratio[cells[row], window], abs=0.0051)


def test_zoom_selects_the_cells_to_download(page, analysis):
    cells = heatmap(View(analysis)).orders[0].cells
    drag(page, (0.2, 60 / len(cells)), (0.5, 80 / len(cells)))
    page.get_by_role("button", name="Download the 20 cells in view").wait_for()
    assert page.locator("#heatmap .ytick").all_text_contents()[0].endswith("<b>&amp;")
    assert "1" not in page.locator("#heatmap .xtick").all_text_contents()

    expected = [analysis.result.cells[cell] for cell in cells[60:80]]
    for row, cell in zip(download(page), expected, strict=True):
        # The apostrophes keep a spreadsheet from running these as formulas.
        assert (row["id"], row["label"]) == (f"'{cell.id}", f"'{analysis.labels[cell.id]}")
        assert (int(row["clone"]), row["call"]) == (cell.clone, cell.call)
        assert int(row["snv_clone"]) == cell.layer_clones["snv"]
        assert float(row["confidence"]) == pytest.approx(cell.confidence, abs=2e-4)

    page.mouse.dblclick(*spot(page, 0.5, 0.5))
    page.get_by_role("button", name=f"Download the {len(cells)} cells in view").wait_for()


@pytest.mark.parametrize("layer", ["snv", "cnv"])
def test_reordering_brings_a_layers_clusters_together(page, layer):
    before = download(page)
    page.get_by_label(f"{layer.upper()} tree").check()
    page.locator("#heatmap .ytick", has_text=f"{layer.upper()} cluster 1").wait_for()
    after = download(page)
    assert after != before
    assert Counter(map(str, after)) == Counter(map(str, before))
    clusters = np.array([row[f"{layer}_clone"] for row in after if row["clone"] != "NA"])
    assert (clusters[1:] != clusters[:-1]).sum() == len(set(clusters)) - 1
    assert f"'{hover(page, 0.5, 90.5 / len(after))[0]}" == after[90]["id"]


def test_users_markup_stays_text(page):
    assert page.locator("main img, main u, main script, main i:not([style])").count() == 0
    assert f"{LABEL}A" in page.locator("#heatmap .legend span").all_text_contents()
    assert f"{LABEL}A" in page.locator("#agreement .ytick").all_text_contents()
    assert page.locator("#markers .xtick").first.text_content().startswith("<b>$v_")
    assert page.locator("#top-genes .chip").first.text_content().startswith("<u>")
    assert MARKUP in page.locator("#top-genes").text_content()
    assert MARKUP in page.locator("#set-aside").text_content()
    page.locator("#dendrograms .point").first.hover(force=True)
    assert MARKUP in page.locator("#dendrograms .hovertext").text_content()


def test_a_chosen_cell_shows_its_reads_and_fit(opened):
    analysis = analyses.dna()
    copies = analysis.description.findings.cell_copies.copies

    def shown():
        name = page.locator("#dna option:checked").text_content()
        reads, fit = page.locator("#dna .plot").evaluate("p => p.data.map(t => Array.from(t.y))")
        cell = analysis.sample.cells.names.index(name)
        np.testing.assert_array_equal(np.nan_to_num(fit, nan=-1), copies[cell])
        assert np.nanmean(reads) == pytest.approx(np.nanmean(fit), rel=0.05)
        return name

    with opened(analysis) as page:
        assert page.locator("#markers, #tanglegram, #agreement, #genes, [name=order]").count() == 0
        page.get_by_label("Cell", exact=True).select_option(label=analyses.cell_name(7))
        assert shown() == analyses.cell_name(7)
        name, _, _, level = hover(page, 0.5, 38.5 / 40)
        assert level.endswith("copies")
        page.mouse.click(*spot(page, 0.5, 38.5 / 40))
        assert shown() == name != analyses.cell_name(7)


def test_a_pooled_page_says_so_and_downloads_every_cell(opened, monkeypatch):
    monkeypatch.setattr(heatmap_module, "MOST_ROWS", 30)
    analysis = analyses.rna(clones=1, variants=0)
    with opened(analysis) as page:
        assert page.locator("h1").text_content().startswith("1 clone in")
        assert "mean of up to 5" in page.locator("#heatmap figcaption").text_content()
        assert hover(page, 0.5, 0.51)[0].startswith("Mean of 5 cells")
        kept = [cell.id for cell in analysis.result.cells if cell.status != "low_quality"]
        assert sorted(row["id"] for row in download(page)) == sorted(kept)
