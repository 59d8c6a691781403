"""Whole jobs with the default artifacts, beside release 0.1.0, which is unpacked from git."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

from benchmarks import samples
from benchmarks.measure import Row, best_seconds, in_fresh_process
from benchmarks.real_cells import Cells, read_cells
from benchmarks.reference import folder_of, has_data, inputs_of
from caisc_engine import Inputs
from caisc_engine.simulate.dna import simulate_dna
from caisc_engine.simulate.dna_design import DnaDesign

RELEASE = "eac51f1"
_REAL = ("normal-pbmc-a", "normal-pbmc3k", "normal-marrow", "aml-328", "ovarian-11", "ovarian-13")
_TODAY = Path(__file__).parents[2]

# It runs in either release, so it uses only what both have.
_JOB = """
import json, sys, tempfile, time
from pathlib import Path
from caisc_engine import Inputs, Params, run
from caisc_engine.warmup import warm_up

warm_up()
inputs, params, repeats = json.loads(sys.argv[1])
seconds = []
for _ in range(repeats):
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        k = run(Inputs(**inputs), Params(**params), Path(out)).k
        seconds.append(time.perf_counter() - started)
peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
print(json.dumps([min(seconds), peak, k]))
"""


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        (old := Path(scratch, "release")).mkdir()
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=_TODAY)
        subprocess.run(["tar", "-x"], input=archive, cwd=old, check=True)
        for source in (_TODAY, old):  # so that no job's peak is that of compiling
            _python(source, "-c", "from caisc_engine.warmup import warm_up; warm_up()")
        yield from _real(old, Path(scratch)) if has_data() else []
        yield from _simulated(old, secrets.randbelow(10**6))


def _real(old: Path, folder: Path) -> Iterator[Row]:
    ovarian = Inputs(expression=folder_of("ovarian-11") / "expression.tsv.gz")
    yield _beside(old, "ovarian-11", "1,000 cells", ovarian)
    yield _commands(old, "ovarian-11, CLI", "1,000 cells", ovarian, folder)
    cells = reduce(Cells.merged, map(read_cells, _REAL))
    merged = Inputs(expression=samples.write_h5ad(folder, cells.sample))
    yield _beside(old, "Six real samples as one", f"{len(cells.types):,} cells", merged)
    for name in ("gbm-mgh28-29", "b2905-sublines", "navin-t10"):
        yield _beside(old, name, "", inputs_of(name))


def _simulated(old: Path, seed: int) -> Iterator[Row]:
    for cells, variants in ((10_000, 0), (10_000, 20_000), (100_000, 0), (300_000, 0)):
        with tempfile.TemporaryDirectory() as folder:
            inputs = in_fresh_process(samples.write_rna, Path(folder), seed, cells, variants)[0]
            inputs.labels = None
            title, repeats = "Simulated RNA" + ", variants" * bool(variants), 1 + 2 * (cells < 1e5)
            yield _beside(old, title, f"{cells:,} cells", inputs, repeats, **samples.REFERENCE)
    for cells in (1_000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            inputs = simulate_dna(DnaDesign(seed=seed, cells=cells, bins=5_000)).write(Path(folder))
            inputs.labels = None
            yield _beside(old, "Simulated DNA", f"{cells:,} cells", inputs, 2)
    with tempfile.TemporaryDirectory() as folder:
        filtered, raw = in_fresh_process(samples.write_10x, Path(folder), seed, 10_000, 10**6)[0]
        (seconds, peak, _), (cells_alone, *_) = (_job(_TODAY, x, 3) for x in (raw, filtered))
        yield Row(
            "Raw 10x .h5", "a million barcodes", seconds, peak, "its 10,000 cells", cells_alone
        )


def _beside(
    old: Path, title: str, size: str, inputs: Inputs, repeats: int = 5, **params: Any
) -> Row:
    (seconds, peak, k), before = (_job(x, inputs, repeats, **params) for x in (_TODAY, old))
    note = f"k {k}; 0.1.0: {before[1]:,.0f} MiB, k {before[2]}"
    return Row(title, size, seconds, peak, "0.1.0", before[0], note)


def _job(source: Path, inputs: Inputs, repeats: int, **params: Any) -> list[float]:
    """Seconds, peak MiB and k."""
    given = {name: str(path) for name, path in inputs.given().items()}
    return json.loads(_python(source, "-c", _JOB, json.dumps([given, params, repeats])))


def _commands(old: Path, title: str, size: str, inputs: Inputs, folder: Path) -> Row:
    flags = ["-m", "caisc_cli", "run", f"--expression={inputs.expression}", f"--out={folder}/out"]
    now, before = (best_seconds(lambda x=x: _python(x, *flags)) for x in (_TODAY, old))
    return Row(title, size, now, peer="0.1.0", peer_seconds=before)


def _python(source: Path, *arguments: str) -> bytes:
    path = os.pathsep.join(str(source / part) for part in ("", "service", "worker"))
    settings = os.environ | {"PYTHONPATH": path}
    command = [sys.executable, "-P", *arguments]
    return subprocess.run(command, env=settings, check=True, capture_output=True).stdout
