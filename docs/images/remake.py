"""Remake report.png, the top of the report of a simulated tumour. Needs `chromium` on PATH."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from caisc_engine.pipeline import analyse
from caisc_engine.report.page import write_report
from caisc_engine.simulate.design import Design
from caisc_engine.simulate.rna import simulate_rna

QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
WIDTH = 1200

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    report = Path(folder) / "report.html"
    design = Design(cells=300, truncal_events=5, empty_share=0)
    write_report(analyse(simulate_rna(design).sample), report)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
    page = browser.new_page(viewport={"width": WIDTH, "height": 2000}, offline=True)
    page.goto(report.as_uri())
    page.wait_for_selector("body[data-drawn]")
    bottom = page.locator("#heatmap").evaluate("figure => figure.getBoundingClientRect().bottom")
    picture = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom + 24})
small = Image.open(io.BytesIO(picture)).quantize(256, Image.Quantize.MAXCOVERAGE)
small.save(Path(__file__).with_name("report.png"), optimize=True)
