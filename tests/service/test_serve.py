"""`caisc serve` looks after its worker, and workers enforce the limits of a job."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from caisc_client import JobError
from tests.service.deployment import engine_of, held, is_gone, job_process_of, kill_tree
from tests.service.exchanges import post_job, problem
from tests.service.samples import QUICK, SLOW, two_clones
from tests.service.servers import until

MIB = 2**20


def worker_of(serve):
    return until(lambda: [w for w in psutil.Process(serve.pid).children() if not is_gone(w)])[0]


def run(deployment, files, params=QUICK):
    return deployment.client.wait(deployment.client.submit(files, params).id, timeout=300)


def failure(deployment, files, params):
    with pytest.raises(JobError) as caught:
        run(deployment, files, params)
    return caught.value.job


def test_a_job_that_always_kills_its_worker_fails_after_three_tries(deploy, back_end, large_sample):
    deployment = deploy(back_end)
    serve = deployment.start("serve")
    job_id = deployment.client.submit(large_sample, SLOW).id
    for attempt in (1, 2, 3):
        # An engine that is still loading may have children of its own, so wait for the claim.
        until(lambda attempt=attempt: deployment.client.job(job_id).attempts == attempt)
        worker = worker_of(serve)
        job_process_of(worker)
        worker.kill()
        until(lambda worker=worker: is_gone(worker))
    job = deployment.client.job(job_id, wait=60)
    assert (job.status, job.error.code, job.attempts) == ("failed", "worker_lost", 3)


def test_serve_resumes_its_jobs_and_stops_cleanly(deploy, back_end, sample):
    deployment = deploy(back_end, lease_seconds=4, reaper_seconds=0.2)
    serve = deployment.start("serve")
    run(deployment, sample)
    with held(worker_of(serve)):
        job_id = deployment.client.submit(sample, QUICK).id
        deployment.until_status(job_id, "running")
        kill_tree(serve)
    (deployment.data_dir / "broker.sqlite").write_bytes(b"as a power cut might leave it" * 100)
    serve = deployment.start("serve")
    assert deployment.client.wait(job_id, timeout=120).attempts == 2

    worker = worker_of(serve)
    until(lambda: not engine_of(worker).children())
    with held(worker) as engine, ThreadPoolExecutor() as pool:
        job_id = deployment.client.submit(sample, QUICK).id
        poll = pool.submit(deployment.http.get, f"/v1/jobs/{job_id}?wait=100")
        deployment.until_status(job_id, "running")
        serve.terminate()
        assert poll.result().status_code == 200
        assert serve.wait(60) == 0
    assert is_gone(worker) and is_gone(engine)
    assert deployment.events("job_handed_back", job_id=job_id)


def test_a_first_job_waits_only_for_the_kernels_that_it_uses(deploy, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    deployment = deploy(preload=True)
    worker = worker_of(deployment.start("serve"))

    def compilers():
        # The engine may have other children for a moment.
        with suppress(psutil.NoSuchProcess):
            return [x for x in engine_of(worker).children() if "warm_up()" in " ".join(x.cmdline())]

    (compiler,) = until(compilers)
    compiler.suspend()
    job = run(deployment, sample, {"dry_run": True})
    assert deployment.client.result(job.id).inputs.cells == 30
    compiled = {path.name.partition(".")[0] for path in tmp_path.glob("kernels/*/*.nbc")}
    assert compiled and "poisson_tv" not in compiled


def test_a_job_past_the_time_limit_says_so_and_later_expires(deploy, large_sample):
    deployment = deploy(job_time_limit_seconds=0.3, expire_days=3 / 86400, reaper_seconds=0.2)
    deployment.start("serve")
    job = failure(deployment, large_sample, SLOW)
    assert (job.error.code, job.attempts) == ("time_limit", 1)
    until(lambda: deployment.http.get(f"/v1/jobs/{job.id}").status_code == 404)
    assert not deployment.stored()


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk]).returncode:
        pytest.skip("mounting a small tmpfs needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_leaves_no_half_job(small_disk, deploy, back_end, sample, tmp_path):
    # With no reserve, it is the disk itself that refuses.
    deployment = deploy(back_end, data_dir=small_disk, min_free_disk_bytes=0)
    serve = deployment.start("serve")
    first = run(deployment, sample)

    parts = {"cnv_profiles": ("x", bytes(8 * MIB))}
    announced = deployment.http.build_request("POST", "/v1/jobs", files=parts)
    chunked = {"content": iter([announced.read()]), "headers": dict(announced.headers)}
    del chunked["headers"]["content-length"]
    for response in (deployment.http.send(announced), deployment.http.post("/v1/jobs", **chunked)):
        assert problem(response) == (507, "disk_full")
        assert response.headers["Retry-After"]
    assert deployment.stored() == {first.id}

    big_output = QUICK | {"artifacts": ["cnv_distance.tsv"]}
    job = failure(deployment, two_clones(tmp_path / "wide", cells=1200), big_output)
    assert (job.error.code, job.attempts) == ("disk_full", 1)
    assert not deployment.stored(job.id)

    # Even a job too small to free the space that its deletion takes, and even after a restart.
    tiny = failure(deployment, {"bins": sample["labels"]}, {})
    serve.terminate()
    serve.wait()
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
    deployment.start("serve")
    deployment.client.delete(tiny.id)
    with (small_disk / "filler").open("ab") as filler:
        filler.write(bytes(shutil.disk_usage(small_disk).free))
    assert problem(post_job(deployment.http, sample)) == (507, "disk_full")
    deployment.client.delete(job.id)
    (small_disk / "filler").unlink()
    last = run(deployment, sample)
    assert (
        deployment.stored() == {job.id for job in deployment.client.jobs()} == {first.id, last.id}
    )
