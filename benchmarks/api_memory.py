"""`python -m benchmarks.api_memory`: the API's peak memory under the costliest requests.

Each request is as large as the default limits allow, and goes to a new API process on loopback.
It exits 1 if one takes that process past 300 MiB.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import httpx

from benchmarks.measure import print_table
from caisc_engine.io.limits import ReadLimits
from caisc_jobs.settings import MIB, Limits
from tests.service.deployment import Deployment, kill_tree, peak_memory
from tests.service.exchanges import MULTIPART, PART, post_job
from tests.service.samples import QUICK, two_clones, with_many_cells

_MOST_BYTES = 300 * MIB
_CELLS = ReadLimits().max_cells
_LIMITS = Limits()


def requests(
    deployment: Deployment, job: str, files: dict[str, Path]
) -> dict[str, Callable[[], httpx.Response]]:
    http, together = deployment.http, Barrier(4 * _LIMITS.max_concurrent_uploads)

    def score(labels: object) -> httpx.Response:
        return http.post(f"{job}/ari", content=json.dumps(labels, ensure_ascii=False), timeout=None)

    def list_large_jobs() -> httpx.Response:
        params = {"annotations_column": "a" * (_LIMITS.max_params_bytes - 100)}
        for _ in range(400):
            post_job(http, files, params).raise_for_status()
        return http.get("/v1/jobs?limit=1000")

    def upload(token: str) -> httpx.Response:
        body = iter([PART, *[bytes(MIB)] * 8, b"\r\n--edge--\r\n"])
        with deployment.http_as(token) as own:
            together.wait()
            return own.post("/v1/jobs", content=body, headers=MULTIPART)

    def upload_at_once() -> httpx.Response:
        tokens = [deployment.new_token(name) for name in "abcd"] * _LIMITS.max_concurrent_uploads
        with ThreadPoolExecutor(len(tokens)) as pool:
            return max(pool.map(upload, tokens), key=lambda each: each.status_code)

    return {
        "None": lambda: http.get("/healthz"),
        f"The stored ARI of {_CELLS:,} cells": lambda: http.get(f"{job}/ari"),
        f"{_CELLS:,} labels in 10,000 groups, every name repaired": lambda: score(
            {f"cell{cell}.1": f"😀{cell // 2 % 10_000:040}" for cell in range(_CELLS)}
        ),
        "Labels for 3.3 million cells, in 62 MiB": lambda: score(
            {f"cell{cell}-1": 1 for cell in range(3_300_000)}
        ),
        "60 MB of wrongly shaped labels": lambda: score({"labels": {"a": [[]] * 15_000_000}}),
        "1 MB of wrong params": lambda: post_job(http, {}, {"reference_groups": [0] * 300_000}),
        "9,999 wrong params": lambda: post_job(http, {}, {"compare": [0] * 9_999}),
        f"4 callers with {_LIMITS.max_concurrent_uploads} uploads each at once": upload_at_once,
        "A list of 400 jobs with 1 MiB of params each": list_large_jobs,
    }


def lines(folder: Path) -> Iterator[tuple[str, str, str]]:
    files, peaks = two_clones(folder / "sample"), []
    with Deployment(folder) as deployment:
        serve = deployment.start("serve")
        job = deployment.client.wait(deployment.client.submit(files, QUICK).id)
        kill_tree(serve)
        with_many_cells(deployment.result_file(job.id), _CELLS)
        for name, send in requests(deployment, f"/v1/jobs/{job.id}", files).items():
            api = deployment.start("api")
            status = send().status_code
            peaks.append(peak_memory(api))
            kill_tree(api)
            yield name, str(status), f"{peaks[-1] / MIB:.0f} MiB"
    if max(peaks) > _MOST_BYTES:
        sys.exit(1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(("Request", "Status", "Peak"), lines(Path(scratch)))
