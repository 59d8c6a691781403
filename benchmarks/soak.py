"""`python -m benchmarks.soak`: the service under random kills; its turns, cancels, polls, uploads.

Everything runs on loopback in a temporary folder. It exits 1 if a job is lost, doubled or wrong,
is not in the feed of events exactly once, or waits out of turn.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path

import psutil
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from benchmarks.measure import print_table
from caisc_client import Client, ClientError
from caisc_client.upload import Upload
from tests.service.deployment import (
    TOKEN,
    Deployment,
    engine_of,
    held,
    is_gone,
    job_process_of,
    kill_tree,
)
from tests.service.samples import QUICK, SLOW, is_right, two_clones
from tests.service.servers import Postgres, accepts, free_port, until

Line = tuple[str, str]

MIB = 2**20
_JOBS_PER_KILL = 20
_JOB_SECONDS = 600
_QUEUE = 200


def soak(
    deployment: Deployment, folder: Path, jobs: int, clients: int, seed: int
) -> Iterator[Line]:
    """Each job has cells of its own, so a result that reaches the wrong job shows."""

    def one_job(number: int) -> str:
        prefix = f"job{number}-"
        with Client(deployment.url, TOKEN, retry_seconds=_JOB_SECONDS) as client:
            try:
                job = client.submit(two_clones(folder / prefix, prefix=prefix), QUICK)
                client.wait(job.id, timeout=_JOB_SECONDS)
                return "right" if is_right(client.result(job.id), prefix=prefix) else "wrong"
            except ClientError:
                return "lost"

    def follow() -> list[str]:
        with Client(deployment.url, TOKEN, retry_seconds=_JOB_SECONDS) as client:
            return [event.id for event in islice(client.events(wait=_JOB_SECONDS), jobs)]

    for command in ("worker", "worker", "api"):
        deployment.start(command)
    deployment.until_ready()
    started, kills, chance = time.perf_counter(), Counter[str](), random.Random(seed)
    kinds = ["api", "worker", "engine", *(["redis"] if deployment.redis else [])]
    victims = (kind for _ in range(jobs) for kind in chance.sample(kinds, len(kinds)))
    with ThreadPoolExecutor(clients + 1) as pool:
        feed = pool.submit(follow)
        futures = [pool.submit(one_job, number) for number in range(jobs)]
        # Paced by finished jobs, so that the number of kills is the same on any machine.
        for due in range(_JOBS_PER_KILL // 2, jobs - _JOBS_PER_KILL // 2, _JOBS_PER_KILL):
            while sum(future.done() for future in futures) < due:
                time.sleep(chance.uniform(0, 0.2))
            _kill(deployment, victim := next(victims), chance)
            kills[victim] += 1
    seconds, outcomes = time.perf_counter() - started, Counter(f.result() for f in futures)

    stored = list(deployment.client.jobs())
    doubled = max(0, len(stored) - jobs) + sum(len(deployment.stored(j.id)) > 1 for j in stored)
    yield "Soak", f"{jobs} jobs from {clients} clients on 2 workers in {seconds:.0f} s"
    yield "Kills", ", ".join(f"{count} x {victim}" for victim, count in sorted(kills.items()))
    yield "Tried again", str(sum(job.attempts > 1 for job in stored))
    counts = [outcomes["right"], outcomes["wrong"], outcomes["lost"], doubled]
    yield "Right, wrong, lost, doubled", ", ".join(map(str, counts))
    seen = Counter(feed.result())
    once = sum(seen[job.id] == 1 for job in stored)
    yield "In the feed exactly once", f"{once} jobs"
    if outcomes["right"] != jobs or doubled or once != jobs:
        sys.exit(1)


def turns(deployment: Deployment, files: dict[str, Path]) -> Iterator[Line]:
    """Ten times, a second caller sends a job while the first has a long queue."""
    first, workers, waits = deployment.client, deployment.running("worker"), []
    with ExitStack() as stack:
        for worker in workers:
            stack.enter_context(held(worker))
        queue = [first.submit(files, QUICK, tags="queue").id for _ in range(_QUEUE)]
    with Client(deployment.url, deployment.new_token("second")) as second:
        for _ in range(10):
            job_id, accepted = second.submit(files, QUICK).id, datetime.now(UTC)
            waits.append((accepted, second.wait(job_id).started_at))
    assert first.job(queue[-1]).status == "queued", "the queue ran out"
    for job_id in reversed(queue):
        with suppress(ClientError):
            first.cancel(job_id)
    ran = list(first.jobs("succeeded", tags="queue"))
    most = max(
        sum(job.started_at < started and job.finished_at > accepted for job in ran)
        for accepted, started in waits
    )
    yield f"A second caller behind {_QUEUE} jobs", f"waits for {most} at most, on 2 workers"
    if most > len(workers):
        sys.exit(1)


def _kill(deployment: Deployment, victim: str, chance: random.Random) -> None:
    if victim == "redis":
        deployment.redis.stop()
        deployment.redis.start()
    elif victim == "engine":
        # The job's own process if there is one this moment, or else the loaded engine.
        engine = engine_of(chance.choice(deployment.running("worker")))
        with suppress(psutil.NoSuchProcess):
            [*engine.children(), engine][0].kill()
    else:
        process = chance.choice(deployment.running(victim))
        process.kill()
        process.wait()
        deployment.start(victim)


def cancels(deployment: Deployment, files: dict[str, Path]) -> Line:
    client, (worker,), seconds = deployment.client, deployment.running("worker"), []
    for _ in range(5):
        job_id = client.submit(files, SLOW).id
        until(lambda job_id=job_id: client.job(job_id).stage == "cluster")
        process, started = job_process_of(worker), time.perf_counter()
        client.cancel(job_id)
        until(lambda process=process: is_gone(process), pause=0.005)
        seconds.append(time.perf_counter() - started)
    return "Cancel, to the kernel's death", f"{max(seconds):.2f} s, the slowest of 5"


def polls(deployment: Deployment, files: dict[str, Path]) -> Line:
    """With a named token, which costs a query that `CAISC_TOKEN` does not."""
    token = deployment.caisc("token", "create", "poller").stdout.strip()
    with Client(deployment.url, token) as client:
        jobs = [client.submit(files, SLOW).id for _ in range(10)]
        paths = (f"/v1/jobs/{jobs[-1]}", "/healthz")
        rates = [[_rate(deployment, path, token) for path in paths] for _ in range(5)]
        assert not client.job(jobs[-1]).finished, "the worker had time to rest"
    statuses, probes = (statistics.median(column) for column in zip(*rates, strict=True))
    share = f"{statuses / probes:.0%} of /healthz's {probes:,.0f}/s"
    return "Status polls while a job runs", f"{statuses:,.0f}/s, {share}"


def _rate(deployment: Deployment, path: str, token: str, requests: int = 400) -> float:
    """Through the lightest client there is, whose own cost would otherwise hide the gap."""
    with closing(HTTPConnection("127.0.0.1", deployment.port)) as connection:
        started = time.perf_counter()
        for _ in range(requests):
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            assert response.read() and response.status == 200
        return requests / (time.perf_counter() - started)


def uploads(deployment: Deployment, folder: Path, mebibytes: int) -> Iterator[Line]:
    """The same body to the API, and to a bare server that only writes it to the same disk."""
    source, block = folder / "upload", os.urandom(MIB)
    with source.open("wb") as file:
        file.writelines(block for _ in range(mebibytes))
        os.fsync(file.fileno())
    api, port = psutil.Process(deployment.running("api")[0].pid), free_port()
    before, during, ours, raw = api.memory_info().rss, [], [], []
    command = [sys.executable, "-m", "uvicorn", "benchmarks.soak:write_body", f"--port={port}"]
    with ExitStack() as stack:
        options = ["--lifespan=off", "--log-level=error"]
        bare = subprocess.Popen(command + options, env=os.environ | {"TMPDIR": str(folder)})
        stack.callback(kill_tree, bare)
        until(lambda: accepts(port))
        for _ in range(3):
            raw.append(_send(port, source, lambda *_: None))
            ours.append(_send(deployment.port, source, lambda *_: during.append(api.memory_info())))
            (job,) = deployment.client.jobs("queued")
            deployment.client.delete(deployment.client.cancel(job.id).id)
    speed, raw_speed = mebibytes / min(ours), mebibytes / min(raw)
    share = f"{speed / raw_speed:.0%} of a raw streamed write's {raw_speed:,.0f} MiB/s"
    yield f"Upload of {mebibytes:,} MiB", f"{speed:,.0f} MiB/s, {share}"
    peak = max(memory.rss for memory in during)
    yield "API memory", f"{before / MIB:.0f} MiB before it, {peak / MIB:.0f} MiB at most during it"


def _send(port: int, source: Path, on_upload: Callable[[int, int], object]) -> float:
    upload = Upload([], {"expression": source}, on_upload)
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        started = time.perf_counter()
        headers = upload.headers | {"Authorization": f"Bearer {TOKEN}"}
        connection.request("POST", "/v1/jobs", upload, headers)
        assert connection.getresponse().status == 202
        return time.perf_counter() - started


async def write_body(scope: Scope, receive: Receive, send: Send) -> None:
    """The raw streamed write: no auth, no parsing, no checksum, no row."""
    with tempfile.TemporaryFile() as file:
        async for chunk in Request(scope, receive).stream():
            file.write(chunk)
        file.flush()
        os.fsync(file.fileno())
        await Response(status_code=202)(scope, receive, send)


def lines(options: argparse.Namespace) -> Iterator[Line]:
    with ExitStack() as stack:
        folder, postgres = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if options.servers:
            postgres = Postgres()
            stack.callback(postgres.remove)
        deployment = stack.enter_context(Deployment(folder, postgres, lease_seconds=5))
        yield "Back end", "Redis and PostgreSQL" if postgres else "Embedded"
        yield from soak(deployment, folder, options.jobs, options.clients, options.seed)
        yield from turns(deployment, two_clones(folder / "small"))
        kill_tree(deployment.running("worker")[1])
        large = two_clones(folder / "large", cells=6000)
        yield cancels(deployment, large)
        yield polls(deployment, large)
        kill_tree(deployment.running("worker")[0])
        yield from uploads(deployment, folder, options.upload_mib)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", action="store_true", help="use Redis and PostgreSQL")
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--upload-mib", type=int, default=2048)
    parser.add_argument("--seed", type=int, default=0)
    print_table(("Measure", "Result"), lines(parser.parse_args()))
