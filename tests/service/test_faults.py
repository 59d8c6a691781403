"""Every accepted job ends with exactly one right result, whatever dies."""

import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from caisc_client import Client, JobError
from caisc_jobs.broker import Broker
from caisc_jobs.settings import Settings
from tests.service.deployment import Deployment, engine_of, held, is_gone, job_process_of, kill_tree
from tests.service.exchanges import begin_upload, post_job, problem
from tests.service.samples import QUICK, SLOW, gbm, is_right, two_clones
from tests.service.servers import until

LEASE_SECONDS = 4

with_servers = pytest.mark.parametrize(
    "back_end", ["redis+postgresql"], indirect=True, scope="module"
)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, back_end):
    folder = tmp_path_factory.mktemp("faults")
    settings = {"lease_seconds": LEASE_SECONDS, "reaper_seconds": 0.2}
    with Deployment(folder, back_end, job_memory_limit_bytes="1GiB", **settings) as started:
        yield started


@pytest.fixture
def worker(deployment, sample):
    """The one warm, idle worker beside the one API, whatever the last test left."""
    for extra in deployment.running("worker")[1:]:
        kill_tree(extra)
    worker = (deployment.running("worker") or [deployment.start("worker")])[0]
    if not deployment.running("api"):
        deployment.start("api")
    deployment.client.wait(submit(deployment, sample), timeout=300)
    until(lambda: not engine_of(worker).children())
    return worker


def submit(deployment, files, params=QUICK):
    return deployment.client.submit(files, params).id


def start_job(deployment, files, params=QUICK):
    job_id = submit(deployment, files, params)
    deployment.until_status(job_id, "running")
    return job_id


def ends_right(deployment, job_id, cells=30):
    """Check that a job gets one right result, and return the tries that it took."""
    job = deployment.client.wait(job_id, timeout=180)
    assert is_right(deployment.client.result(job_id), cells)
    until(lambda: len(deployment.stored(job_id)) == 1)
    return job.attempts


def test_the_papers_case_gives_the_papers_figures(deployment, worker, reference_data):
    job_id = submit(deployment, gbm(reference_data))
    deployment.client.wait(job_id)
    ari = deployment.client.ari(job_id)
    assert (ari.layers["snv"], ari.layers["cnv"], ari.fused) == pytest.approx(
        (0.514, 0.625, 0.642), abs=5e-4
    )
    (concordance,) = deployment.client.result(job_id).concordance
    assert concordance.cophenetic == pytest.approx(0.800, abs=5e-4)


def test_a_killed_engine_costs_one_try(deployment, worker, large_sample):
    job_id = submit(deployment, large_sample)
    job_process_of(worker).kill()
    assert ends_right(deployment, job_id, cells=4000) == 2


def test_a_job_that_always_kills_its_engine_fails_after_three_tries(
    deployment, worker, large_sample, sample
):
    job_id = submit(deployment, large_sample, SLOW)
    for _ in range(3):
        process = job_process_of(worker)
        process.kill()
        process.wait()
    with pytest.raises(JobError) as failure:
        deployment.client.wait(job_id, timeout=60)
    assert (failure.value.problem.code, failure.value.job.attempts) == ("worker_lost", 3)
    assert ends_right(deployment, submit(deployment, sample)) == 1


def test_a_job_over_its_memory_limit_fails_once_and_the_worker_lives(
    deployment, worker, sample, tmp_path
):
    job_id = submit(deployment, two_clones(tmp_path, cells=15_000))
    job = deployment.client.job(job_id, wait=180)
    assert (job.status, job.error.code, job.attempts) == ("failed", "memory_limit", 1)
    assert "1,024 MiB" in job.error.detail
    assert not deployment.stored(job_id)
    assert ends_right(deployment, submit(deployment, sample)) == 1
    assert worker.poll() is None


def test_cancel_stops_a_running_kernel(deployment, worker, large_sample, sample):
    with held(worker):
        job_id, waiting = start_job(deployment, large_sample, SLOW), submit(deployment, sample)
        assert problem(deployment.http.delete(f"/v1/jobs/{job_id}")) == (409, "job_not_finished")
        assert deployment.client.cancel(waiting).status == "canceled"
    process = job_process_of(worker)
    until(lambda: deployment.client.job(job_id).stage == "cluster")
    assert deployment.client.cancel(job_id).status == "canceled"
    until(lambda: is_gone(process))
    assert ends_right(deployment, submit(deployment, sample)) == 1
    assert not deployment.events("job_computed", job_id=job_id)
    assert not deployment.stored(job_id)
    assert deployment.client.job(waiting).attempts == 0
    assert problem(deployment.http.get(f"/v1/jobs/{job_id}/result")) == (409, "job_canceled")


def test_duplicate_messages_run_a_job_once(deployment, worker, sample):
    broker = Broker(Settings(**deployment.settings))
    with held(worker):
        jobs = [start_job(deployment, sample), submit(deployment, sample)]
        broker.top_up(20)
        assert broker.waiting() >= 20
    until(lambda: broker.waiting() == 0, pause=0.1)
    for job_id in jobs:
        assert ends_right(deployment, job_id) == 1
        assert len(deployment.events("job_started", job_id=job_id)) == 1


def test_a_second_caller_waits_only_for_the_running_job(deployment, worker, sample):
    with held(worker), Client(deployment.url, deployment.new_token("second")) as other:
        ours = [start_job(deployment, sample), *(submit(deployment, sample) for _ in range(3))]
        theirs = [other.submit(sample, QUICK).id for _ in range(2)]
    deployment.client.wait(ours[-1])
    started = [event["job_id"] for event in deployment.events("job_started")]
    assert started[-6:] == [ours[0], theirs[0], ours[1], theirs[1], *ours[2:]]


def test_a_stored_file_that_is_gone_is_not_the_callers_fault(deployment, worker, sample):
    with held(worker):
        jobs = [start_job(deployment, sample), submit(deployment, sample, {"dry_run": True})]
        for job_id in jobs:
            (deployment.data_dir / "jobs" / job_id / "inputs" / "cnv_profiles").unlink()
    for job_id in jobs:
        error = deployment.client.job(job_id, wait=60).error
        assert (error.status, error.code, error.input) == (500, "input_lost", "cnv_profiles")
        assert "/" not in error.detail
    assert problem(post_job(deployment.http, {}, inputs_from=jobs[0])) == (404, "input_lost")


def test_a_job_outlives_its_lease_while_the_worker_is_alive(deployment, worker, sample):
    with held(worker):
        job_id = start_job(deployment, sample)
        assert deployment.client.job(job_id, wait=LEASE_SECONDS * 1.25).status == "running"
    assert ends_right(deployment, job_id) == 1


def test_a_killed_api_loses_no_job_and_leaves_no_half_job(deployment, worker, sample):
    with held(worker):
        jobs = [start_job(deployment, sample), submit(deployment, sample)]
        before = deployment.stored()
        with begin_upload(deployment):
            until(lambda: deployment.stored() != before)
            kill_tree(deployment.running("api")[0])
    with ThreadPoolExecutor() as pool:
        sent_while_down = pool.submit(submit, deployment, sample)
        deployment.start("api")
    jobs.append(sent_while_down.result())
    assert [ends_right(deployment, job_id) for job_id in jobs] == [1, 1, 1]
    until(lambda: deployment.stored() == before | {jobs[-1]})


def test_a_killed_worker_takes_its_engine_along_and_loses_no_job(deployment, worker, large_sample):
    job_id = submit(deployment, large_sample)
    processes = [job_process_of(worker), engine_of(worker)]
    processes[0].suspend()
    worker.kill()
    until(lambda: all(map(is_gone, processes)))
    deployment.start("worker")
    assert ends_right(deployment, job_id, cells=4000) == 2


def test_killing_everything_loses_no_job(deployment, worker, sample):
    with held(worker):
        jobs = [start_job(deployment, sample), submit(deployment, sample)]
        kill_tree(deployment.running("api")[0])
        kill_tree(worker)
    deployment.start("worker")
    deployment.start("api")
    assert [ends_right(deployment, job_id) for job_id in jobs] == [2, 1]


def test_a_graceful_stop_is_not_a_try(deployment, worker, sample):
    with held(worker) as engine:
        job_id = start_job(deployment, sample)
        worker.terminate()
        assert worker.wait(60) == 0
    assert is_gone(engine)
    job = deployment.client.job(job_id)
    assert (job.status, job.attempts) == ("queued", 0)
    deployment.start("worker")
    assert ends_right(deployment, job_id) == 1


def test_a_worker_frozen_past_its_lease_cannot_change_the_result(deployment, worker, sample):
    with held(worker):
        job_id = start_job(deployment, sample)
        deployment.freeze(worker)
    deployment.start("worker")
    deployment.client.wait(job_id, timeout=180)
    job, result = deployment.client.job(job_id), deployment.client.result(job_id)
    worker.send_signal(signal.SIGCONT)
    until(
        lambda: (
            deployment.events("lease_lost", job_id=job_id, pid=worker.pid)
            or deployment.events("job_computed", job_id=job_id, pid=worker.pid)
        )
    )
    assert ends_right(deployment, job_id) == 2
    assert (deployment.client.job(job_id), deployment.client.result(job_id)) == (job, result)


@with_servers
def test_redis_restarted_empty_loses_no_job(deployment, worker, sample):
    with held(worker):
        jobs = [start_job(deployment, sample), submit(deployment, sample)]
        deployment.redis.stop()
        jobs.append(submit(deployment, sample))
    try:
        # The job ends while Redis is down, so the worker cannot acknowledge its message.
        deployment.client.wait(jobs[0])
        assert "broker" in deployment.http.get("/readyz").json()["detail"]
    finally:
        deployment.redis.start()
    assert [ends_right(deployment, job_id) for job_id in jobs] == [1, 1, 1]


@with_servers
def test_a_frozen_redis_still_lets_jobs_in(deployment, worker, sample):
    redis = psutil.Process(deployment.redis.process.pid)
    redis.suspend()
    try:
        response = post_job(deployment.http, sample)
        assert response.status_code == 202
        assert problem(deployment.http.get("/readyz")) == (503, "not_ready")
    finally:
        redis.resume()
    assert ends_right(deployment, response.json()["id"]) == 1


@with_servers
def test_postgresql_restarted_loses_no_job(deployment, worker, sample):
    with held(worker):
        jobs = [start_job(deployment, sample), submit(deployment, sample)]
        deployment.postgres.crash()
    try:
        refused = post_job(deployment.http, sample)
        assert problem(refused) == (503, "database_unavailable")
        assert refused.headers["Retry-After"]
        assert "database" in deployment.http.get("/readyz").json()["detail"]
        assert "caisc_database_up 0.0" in deployment.http.get("/metrics").text
        until(lambda: deployment.events("job_computed", job_id=jobs[0]))
    finally:
        deployment.postgres.start()
    for job_id in jobs:
        ends_right(deployment, job_id)


@with_servers
def test_a_frozen_postgresql_gives_503_and_loses_no_job(deployment, worker, sample):
    with held(worker):
        job_id = start_job(deployment, sample)
    key = {"Idempotency-Key": "sent to a frozen database"}
    with deployment.postgres.frozen(), ThreadPoolExecutor(60) as pool:
        polls = pool.map(deployment.http.get, [f"/v1/jobs/{job_id}?wait=1", "/v1/events"] * 25)
        sent = pool.submit(post_job, deployment.http, sample, headers=key)
        assert "database" in deployment.http.get("/readyz").json()["detail"]
        assert {problem(each) for each in [*polls, sent.result()]} == {
            (503, "database_unavailable")
        }
        assert deployment.http.get("/healthz").status_code == 200
    again = deployment.client.submit(sample, QUICK, idempotency_key=key["Idempotency-Key"])
    ends_right(deployment, job_id)
    ends_right(deployment, again.id)
