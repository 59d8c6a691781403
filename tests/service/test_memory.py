"""No request takes the API past 300 MiB, or holds a connection with nothing to say."""

import json
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from caisc_engine.io.cell_names import match_labels
from caisc_service.label_table import LabelTable
from tests.service.deployment import TOKEN, Deployment, kill_tree, peak_memory
from tests.service.exchanges import MULTIPART, answer, post_job, problem
from tests.service.samples import QUICK, with_many_cells

MIB = 2**20
CELLS = 200_000


@pytest.fixture(scope="module")
def started(tmp_path_factory, sample):
    """An API with no worker, and a job whose result has `CELLS` cells."""
    with Deployment(
        tmp_path_factory.mktemp("memory"), header_seconds=1, preload=False
    ) as deployment:
        worker = deployment.start("worker")
        deployment.start("api")
        job = deployment.client.wait(deployment.client.submit(sample, QUICK).id, timeout=300)
        kill_tree(worker)
        with_many_cells(deployment.result_file(job.id), CELLS)
        yield deployment, f"/v1/jobs/{job.id}"


@pytest.fixture
def api(started):
    deployment, _ = started
    yield deployment
    assert peak_memory(deployment.running("api")[0]) < 300 * MIB


@pytest.fixture
def ari(started):
    return f"{started[1]}/ari"


def connect(api):
    return socket.create_connection(("127.0.0.1", api.port), timeout=60)


def test_a_large_result_is_scored(api, ari):
    assert api.http.get(ari).json()["fused"] == 1
    # In R's spelling, so that every name needs a repair.
    labels = {f"cell{cell}.1": cell % 2 for cell in range(CELLS)}
    report = api.http.post(ari, json={"labels": labels}).json()
    assert (report["fused"], report["cells_scored"]) == (1, CELLS)


@pytest.mark.parametrize(
    "body",
    [
        lambda: json.dumps({"labels": {str(cell): [] for cell in range(500_000)}}),
        lambda: "[" * 60 * MIB,
        lambda: '{"labels": {"a": "😀' + "a" * 60 * MIB + '"}}',
        lambda: '{"labels": {"a": {"labels": {}}}}',
        lambda: '{"labels": "a"}',
        lambda: '{"cell0-1": "a"',
        lambda: '{"cell0-1": "a"} {}',
        lambda: b'{"cell0-1": "\xff"}',
        lambda: '"a"',
        lambda: "",
    ],
)
def test_wrong_labels_are_refused(api, ari, body):
    assert problem(api.http.post(ari, content=body())) == (422, "invalid_labels")


def test_a_group_for_each_cell_is_refused(api, ari):
    labels = {f"cell{cell}-1": cell for cell in range(CELLS)}
    assert "10,000 groups" in api.http.post(ari, json=labels).json()["detail"]


NAMES = st.sampled_from(["a", "A", " a", "X1", "1", "01", "b", "SRR123456", "x_SRR123456"])
SPELLINGS = st.builds("{}{}".format, NAMES, st.sampled_from(["", "-1", ".1", "-2", "+1"]))


@given(st.lists(SPELLINGS, min_size=5), st.lists(SPELLINGS, min_size=5, unique=True))
def test_labels_match_on_disk_as_in_the_engine(names, cells):
    labels = {name: f"of {name}" if place else "NA" for place, name in enumerate(names)}
    table = LabelTable()
    table.add_labels(labels.items())
    found = {cell: label for cell, label in zip(cells, table.match(cells), strict=True) if label}
    assert found == match_labels(labels, cells)


def test_wrong_params_are_refused(api):
    for count in (9_000, 300_000):
        for params in ({"reference_groups": [0] * count}, {"compare": [0] * count}):
            assert problem(post_job(api.http, {}, params)) == (422, "invalid_params")


def test_pages_of_jobs_with_large_params_end_early(api, sample):
    params = {"annotations_column": "a" * (MIB // 2)}
    jobs = [api.client.cancel(api.client.submit(sample, params, tags="big").id) for _ in range(6)]
    assert len(api.http.get("/v1/jobs?tag=big").json()["jobs"]) == 2
    assert len(api.http.get("/v1/events?tag=big").json()["events"]) == 2
    assert list(api.client.jobs(tags="big")) == jobs[::-1]
    assert [event.id for event in api.client.events(tags="big")] == [job.id for job in jobs]


CHUNKED = f"POST /v1/jobs HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n"
CHUNKED += f"Content-Type: {MULTIPART['Content-Type']}\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        ("GET /", "a"),
        ("GET / HTTP/1.1\r\nName: ", "a"),
        ("GET / HTTP/1.1\r\n", "Name: a\r\n"),
        (f"{CHUNKED}0\r\n", "Trailer: a\r\n"),
        ("", "GET /openapi.json HTTP/1.1\r\n\r\n"),
    ],
    ids=["address", "one header", "many headers", "trailers", "pipelined"],
)
def test_an_endless_head_is_cut_off(api, start, repeated):
    block = (repeated * (MIB // len(repeated))).encode()
    with connect(api) as connection, pytest.raises(ConnectionError):
        connection.sendall(start.encode())
        for _ in range(300):
            connection.sendall(block)


def test_a_wrong_head_gets_a_problem(api):
    too_large = api.http.get("/healthz", headers={"Name": "a" * 70_000})
    assert problem(too_large) == (431, "headers_too_large")
    assert api.http.get("/healthz", headers={"Name": "a" * 60_000}).status_code == 200
    with connect(api) as connection:
        connection.sendall(b"hello\r\n\r\n")
        assert answer(connection) == (400, "bad_request")
    part = b"--edge\r\nName: " + b"a" * 20 * MIB
    assert problem(api.http.post("/v1/jobs", content=part, headers=MULTIPART))[0] == 400


def test_a_connection_is_closed_unless_a_request_is_under_way(api):
    with connect(api) as silent, connect(api) as half, connect(api) as refused:
        half.sendall(b"GET /healthz HTTP/1.1\r\nHo")
        refused.sendall(b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 100\r\n\r\n")
        assert answer(refused) == (401, "unauthorized")
        refused.sendall(b"part of the body")
        assert api.http.get("/v1/events?tag=none&wait=1.5").status_code == 200
        assert answer(half) == (408, "headers_idle")
        assert [each.recv(1) for each in (silent, half, refused)] == [b""] * 3
