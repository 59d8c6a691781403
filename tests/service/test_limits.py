"""Limits, listing and probes, against an API with no worker, so that jobs stay queued."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from caisc_client import WaitTimeout
from tests.service.deployment import Deployment
from tests.service.exchanges import MULTIPART, PART, answer, begin_upload, post_job, problem
from tests.service.samples import QUICK
from tests.service.servers import until

LIMITS = {
    "max_upload_bytes": 2_000_000,
    "max_params_bytes": 1000,
    "max_queued_jobs": 5,
    "max_concurrent_uploads": 2,
    "upload_idle_seconds": 4,
}


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("limits"), **LIMITS) as deployment:
        deployment.start("api")
        yield deployment


@pytest.fixture
def api(started):
    yield started
    for job in list(started.client.jobs()):
        started.client.delete(started.client.cancel(job.id).id)
    until(lambda: not started.stored())


def test_service_info_shows_the_limits(api):
    info = api.http_as(None).get("/v1/service-info").json()
    assert LIMITS.items() <= info["limits"].items()
    assert "token" not in info["limits"] and info["formats"]["expression"]


def test_an_upload_that_is_too_large_is_refused(api):
    with begin_upload(api, size=10**12) as connection:
        assert answer(connection) == (413, "upload_too_large")
    chunked = api.http.post("/v1/jobs", content=iter([PART, bytes(3_000_000)]), headers=MULTIPART)
    assert problem(chunked) == (413, "upload_too_large")
    long_params = post_job(api.http, {}, {"reference_groups": ["x" * 2000]})
    assert problem(long_params) == (413, "params_too_large")
    flood = api.http.post("/v1/jobs", content=(PART + b"a\n\r\n") * 100, headers=MULTIPART)
    assert problem(flood) == (413, "too_many_parts")


def test_open_uploads_are_limited_and_leave_nothing_when_dropped_or_idle(api, sample):
    with begin_upload(api) as dropped, begin_upload(api) as idle:
        until(lambda: len(api.stored()) == 2)
        refused = post_job(api.http, sample)
        assert problem(refused) == (429, "too_many_uploads")
        assert refused.headers["Retry-After"]
        dropped.close()
        assert answer(idle) == (408, "upload_idle")
    until(lambda: not api.stored())
    assert not list(api.client.jobs()) and not list((api.data_dir / "pending").iterdir())


def test_a_full_queue_refuses_new_jobs_but_not_a_retry(api, sample):
    jobs = [api.client.submit(sample, QUICK, idempotency_key=f"key{n}") for n in range(5)]
    refused = post_job(api.http, sample)
    assert problem(refused) == (429, "too_many_queued_jobs")
    assert refused.headers["Retry-After"]
    assert api.client.submit(sample, QUICK, idempotency_key="key0") == jobs[0]
    api.client.cancel(jobs[0].id)
    assert post_job(api.http, sample).status_code == 202


def test_jobs_are_listed_newest_first_in_pages(api, sample):
    ids = [api.client.submit(sample, QUICK).id for _ in range(4)]
    api.client.cancel(ids[1])
    first = api.http.get("/v1/jobs?limit=2").json()
    second = api.http.get(f"/v1/jobs?limit=2&cursor={first['next_cursor']}").json()
    assert [job["id"] for job in first["jobs"] + second["jobs"]] == ids[::-1]
    assert second["next_cursor"] is None
    assert [job.id for job in api.client.jobs("canceled")] == [ids[1]]


def test_a_poll_never_answers_for_another_token_or_from_before_a_cancel(api, sample):
    with api.http_as("wrong") as stranger:
        for _ in range(5):
            job = api.client.submit(sample, QUICK)
            assert api.client.job(job.id).status == "queued"
            assert stranger.get(f"/v1/jobs/{job.id}").status_code == 401
            api.client.cancel(job.id)
            assert api.client.job(job.id).status == "canceled"


def test_probes_and_metrics_show_a_queue_that_nobody_works_on(api, sample):
    job = api.client.submit(sample, QUICK)
    with pytest.raises(WaitTimeout):
        api.client.wait(job.id, timeout=0.3)
    assert problem(api.http.get(f"/v1/jobs/{job.id}/result")) == (409, "job_not_finished")
    assert api.http.get("/healthz").status_code == 200
    assert api.http.get("/readyz").json()["detail"] == "Not ready: no worker is alive."
    assert api.caisc("worker", "--check").returncode == 1
    families = text_string_to_metric_families(api.http.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert values["caisc_oldest_queued_job_age_seconds",] >= 0.3
    assert (values["caisc_jobs", "queued"], values["caisc_workers",]) == (1, 0)


def test_a_dropped_upload_leaves_nothing_on_postgresql_too(deploy, postgres):
    deployment = deploy(postgres)
    deployment.start("api")
    with begin_upload(deployment):
        until(deployment.stored)
    until(lambda: not deployment.stored())
    assert not list(deployment.client.jobs())
