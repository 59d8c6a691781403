"""Names, tags, the feed of events and further artifacts, on both back ends."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from caisc_client import Client, JobError
from tests.service.deployment import Deployment, held
from tests.service.exchanges import PART, answer, begin_upload, post_job, problem
from tests.service.samples import QUICK
from tests.service.servers import until

NAME = "Tumör <b>7</b> \"A\" & 'B' 100%"
embedded_only = pytest.mark.parametrize("back_end", ["embedded"], indirect=True, scope="module")


@pytest.fixture(scope="module")
def service(tmp_path_factory, back_end):
    with Deployment(tmp_path_factory.mktemp("cohorts"), back_end) as deployment:
        deployment.start("worker")
        deployment.start("api")
        yield deployment


@pytest.fixture
def token(service, request):
    """Of a caller who has no job yet."""
    return service.new_token(request.node.originalname[:60])


@pytest.fixture
def client(service, token):
    with Client(service.url, token) as client:
        yield client


def ids(jobs):
    return [job.id for job in jobs]


def test_names_and_tags_come_back_and_filter_the_list(service, client, sample):
    tagged = [["trial", "a,b"], ["trial", "100%", "trial"], ["Trial", '"], ["ü'], []]
    jobs = [client.submit(sample, QUICK, name=NAME, tags=tags) for tags in tagged]
    assert (client.job(jobs[1].id).name, jobs[1].tags) == (NAME, ["trial", "100%"])
    for tags, places in [
        ("trial", [1, 0]),
        (["trial", "a,b"], [0]),
        (['"], ["ü'], [2]),
        (["%"], []),
        (["a"], []),
        ([], [3, 2, 1, 0]),
    ]:
        assert ids(client.jobs(tags=tags)) == [jobs[place].id for place in places]
    assert not list(service.client.jobs(tags="trial"))
    client.wait(jobs[-1].id)
    assert client.result(jobs[0].id).name == NAME
    assert "100%" not in service.log_file.read_text()


def test_a_wrong_name_or_tag_is_refused(service, sample):
    for fields in ({"name": "a" * 201}, {"name": "a\nb"}, {"tags": "a\0"}, {"tags": b"\xff"}):
        assert problem(post_job(service.http, sample, **fields)) == (422, "invalid_request")
    many = [("tags", (None, str(number))) for number in range(33)]
    assert problem(service.http.post("/v1/jobs", files=many)) == (422, "invalid_request")
    assert problem(service.http.get("/v1/jobs?tag=%00")) == (422, "invalid_request")
    key = {"Idempotency-Key": "named"}
    assert post_job(service.http, sample, headers=key, name="a").status_code == 202
    renamed = post_job(service.http, sample, headers=key, name="b")
    assert problem(renamed) == (422, "idempotency_key_reused")


def test_one_poll_follows_a_cohort(service, token, client, sample):
    client.wait(client.submit(sample, QUICK).id)
    (before,) = client.events()
    with service.http_as(token) as http, ThreadPoolExecutor() as pool:
        poll = pool.submit(http.get, "/v1/events", params={"cursor": before.cursor, "wait": 100})
        with held(service.running("worker")[0]):
            good, bad, canceled = (
                client.submit(files, QUICK, name="sample", tags=["cohort"])
                for files in (sample, {"bins": sample["labels"]}, sample)
            )
            assert not poll.done()
            client.cancel(canceled.id)
            assert [event["id"] for event in poll.result().json()["events"]] == [canceled.id]
        feed = client.events(wait=None, tags="cohort")
        events = [next(feed) for _ in range(3)]
        assert ids(events) == [canceled.id, good.id, bad.id]
        assert [event.status for event in events] == ["canceled", "succeeded", "failed"]
        assert events[-1].error.input == "bins" and events[-1].name == "sample"

        page = http.get("/v1/events?limit=2").json()
        assert ids(client.events(page["next_cursor"])) == [good.id, bad.id]
        client.delete(bad.id)
        empty = http.get("/v1/events", params={"cursor": events[-1].cursor}).json()
        assert empty == {"events": [], "next_cursor": events[-1].cursor}
    later = client.wait(client.submit(sample, QUICK).id)
    assert ids(client.events(events[-1].cursor)) == [later.id]
    assert later.id not in ids(service.client.events())


def test_a_revoked_token_loses_its_open_calls(service, token, client, sample, request):
    body = b"\r\n--edge--\r\n"
    size, before = len(PART + b"gene\tcell\n" * 10 + body), service.stored()
    with (
        held(service.running("worker")[0]),
        service.http_as(token) as http,
        begin_upload(service, size, token) as upload,
        ThreadPoolExecutor() as pool,
    ):
        until(lambda: service.stored() != before)
        job = client.submit(sample, QUICK)
        polls = pool.map(http.get, [f"/v1/jobs/{job.id}?wait=100", "/v1/events?wait=100"])
        assert service.caisc("token", "revoke", request.node.originalname).returncode == 0
        assert [problem(poll) for poll in polls] == [(401, "unauthorized")] * 2
        upload.sendall(body)
        assert answer(upload) == (401, "unauthorized")


def test_a_finished_job_gets_further_artifacts(service, token, client, sample):
    job = client.wait(client.submit(sample, QUICK, name=NAME).id)
    result = service.result_file(job.id).read_bytes()
    with service.http_as(token) as http:
        path = f"/v1/jobs/{job.id}/artifacts"
        assert problem(http.post(path, params={"name": "all"})) == (422, "invalid_params")
        accepted = http.post(path, params={"name": ["report.html", "cnv_distance.tsv"]})
        helper = client.wait(accepted.json()["id"])
        assert accepted.headers["Location"] == f"/v1/jobs/{helper.id}"
        assert helper.artifacts_for == job.id
        names = {artifact.name for artifact in client.artifacts(job.id)}
        assert names == {"cells.tsv", "cnv_distance.tsv", "report.html"}
        assert client.artifacts(helper.id) == client.artifacts(job.id)
        assert "<title>Tumör &lt;b&gt;7&lt;/b&gt;" in http.get(f"{path}/report.html").text
        assert service.result_file(job.id).read_bytes() == result

        with held(service.running("worker")[0]):
            client.submit(sample, QUICK)
            orphan = http.post(path, params={"name": "events.tsv"}).json()["id"]
            client.delete(job.id)
    assert client.job(orphan, wait=60).error.code == "job_not_found"
    # Nothing of the deleted job's data stays with the jobs that added to it.
    for job_id in (helper.id, orphan):
        assert not [each for each in service.data_dir.glob(f"jobs/{job_id}/**/*") if each.is_file()]


@embedded_only
def test_no_artifact_is_added_that_would_show_other_clones(service, client, sample):
    job = client.wait(client.submit(sample, QUICK).id)
    as_another_version = json.loads(service.result_file(job.id).read_text())
    as_another_version["cells"][0]["clone"] = 2
    service.result_file(job.id).write_text(json.dumps(as_another_version))
    with pytest.raises(JobError) as failure:
        client.add_artifacts(job.id, ["cnv_distance.tsv"])
    assert failure.value.problem.code == "result_changed"
    assert [artifact.name for artifact in client.artifacts(job.id)] == ["cells.tsv"]


@embedded_only
def test_a_cohort_from_the_command_line(service, token, client, sample, tmp_path):
    def caisc(*arguments):
        run = service.caisc(*arguments, token=token, url=service.url)
        assert run.returncode == 0, run.stderr
        return run.stdout

    other = client.submit(sample, QUICK)
    job = ["--cnv-profiles", sample["cnv_profiles"], "--params", json.dumps(QUICK)]
    job_id = caisc("submit", *job, "--name", "[bold]P7", "--tag", "trial", "--detach").strip()
    assert "2 clones" in caisc("fetch", job_id, "--out", tmp_path, "--save", "k_curves.svg")
    assert "<svg" in (tmp_path / "k_curves.svg").read_text()
    assert ids(client.jobs()) == [job_id, other.id]
    listing = caisc("jobs", "--tag", "trial").splitlines()
    assert [line.split() for line in listing[1:]] == [[job_id, "succeeded", "[bold]P7", "trial"]]
    assert caisc("events", "--cursor", "1") == f"2\t{job_id}\tsucceeded\t[bold]P7\n"
