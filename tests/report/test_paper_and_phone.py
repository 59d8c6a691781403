"""The page at a phone's width, and printed on A4."""

import subprocess
from itertools import combinations

import pytest

from tests.report import analyses
from tests.report.gestures import ranges, spot

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
SAMPLES = [analyses.with_markup, analyses.dna]
BOXES = """figure => [...figure.querySelectorAll(".main-svg text")]
    .filter(text => text.textContent && getComputedStyle(text).visibility === "visible")
    .map(text => ({ text: text.textContent, ...text.getBoundingClientRect().toJSON() }))"""


def overlap(a, b):
    """In pixels, less the blank above and below a line of text."""
    sides = [("left", "right"), ("top", "bottom")]
    return min(min(a[high], b[high]) - max(a[low], b[low]) for low, high in sides) - 3


def swipe(page):
    """Upwards and aslant, over the heatmap."""
    (x, y), touch = spot(page, 0.7, 0.7), page.context.new_cdp_session(page)
    for step in range(12):
        point = {"x": x - 4 * step, "y": y - 20 * step}
        kind = "touchMove" if step else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


@pytest.mark.parametrize("analysis", SAMPLES)
def test_on_a_phone_nothing_overprints_or_runs_off_and_a_swipe_scrolls(opened, analysis):
    with opened(analysis(), **PHONE) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        for figure in page.locator("figure").all():
            labels = figure.evaluate(BOXES)
            assert not [
                (a["text"], b["text"]) for a, b in combinations(labels, 2) if overlap(a, b) > 0
            ]
            assert not [x["text"] for x in labels if x["left"] < 0 or x["right"] > 390]
        titles = page.locator("#heatmap .x2tick text").all()
        assert titles
        assert all(title.is_visible() for title in titles)

        whole, _ = ranges(page), spot(page, 0.5, 0.5)
        before = page.evaluate("scrollY")
        swipe(page)
        page.wait_for_function(f"scrollY > {before} + 100")
        assert ranges(page) == whole
        page.get_by_label("Swipe to zoom").check()
        swipe(page)
        page.wait_for_function("document.querySelector('#heatmap .plot').layout.xaxis.range[0] > 0")


@pytest.mark.parametrize("analysis", SAMPLES)
def test_a4_with_margins_keeps_the_whole_genome_and_strands_no_heading(opened, analysis, tmp_path):
    with opened(analysis()) as page:
        width = page.locator("#heatmap .main-svg").first.bounding_box()["width"]
        headings = set(page.locator("h2, h3, h4").all_text_contents())
        margins = dict.fromkeys(["top", "right", "bottom", "left"], "10mm")
        page.pdf(path=tmp_path / "report.pdf", format="A4", margin=margins)
        assert page.locator("#heatmap .main-svg").first.bounding_box()["width"] == width
    subprocess.run(
        ["gs", "-q", "-sDEVICE=txtwrite", "-o", "%02d.txt", "report.pdf"], cwd=tmp_path, check=True
    )
    sheets = [
        ["".join(line.split()) for line in path.read_text().splitlines() if line.strip()]
        for path in sorted(tmp_path.glob("*.txt"))
    ]
    headings = {"".join(heading.split()) for heading in headings}
    assert {"Copynumber", "Ancestry", "Methods"} <= headings & {
        x for sheet in sheets for x in sheet
    }
    assert not [sheet[-1] for sheet in sheets if sheet[-1] in headings]
    # The clones' names stand to the right of the heatmap's last chromosome.
    sheet = next(sheet for sheet in sheets if "Copynumber" in sheet)
    below = sheet[sheet.index("Copynumber") :]
    assert {"Clone1", "Clone2"} <= set(below)
    assert any("12345" in line and line.endswith(("21", "22", "X")) for line in below)
