"""The service talks to the servers and the folder that it was given, and to no others."""

import pytest

from caisc_jobs.broker import Broker
from caisc_jobs.database import Database
from caisc_jobs.settings import Settings, SetupError
from tests.service.deployment import held
from tests.service.exchanges import post_job, problem
from tests.service.samples import QUICK, is_right
from tests.service.servers import Redis, certificate, free_port, until


@pytest.fixture
def tls_redis(postgres, tmp_path):
    server = Redis(pem := certificate(tmp_path))
    yield server.port, pem
    server.stop()


def test_rediss_verifies_the_certificate_and_the_host(tls_redis, tmp_path):
    port, pem = tls_redis

    def waiting(host, query=""):
        url = f"rediss://{host}:{port}/0{query}"
        return Broker(Settings(data_dir=tmp_path, broker_url=url)).waiting()

    with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
        waiting("127.0.0.1")
    with pytest.raises(Exception, match="Hostname mismatch"):
        waiting("localhost", f"?ssl_ca_certs={pem}")
    assert waiting("127.0.0.1", f"?ssl_ca_certs={pem}") == 0
    assert waiting("localhost", "?ssl_cert_reqs=none") == 0


@pytest.mark.parametrize("mode", ["require", "verify-full"])
def test_postgresql_verifies_the_certificate_and_the_host(postgres, tmp_path, mode):
    url = f"{postgres.new_database()}?sslmode={mode}"
    trusting = f"{url}&sslrootcert={postgres.certificate}"

    def migrate(url):
        Database(Settings(data_dir=tmp_path, database_url=url)).migrate()

    with pytest.raises(SetupError, match="certificate verify failed"):
        migrate(url)
    with pytest.raises(SetupError, match="does not match host name"):
        migrate(trusting.replace("127.0.0.1", "localhost"))
    migrate(trusting)


def test_a_job_runs_over_verified_connections(deploy, postgres, tls_redis, sample):
    port, pem = tls_redis
    deployment = deploy(postgres)
    deployment.settings["broker_url"] = f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={pem}"
    deployment.settings["database_url"] += (
        f"?sslmode=verify-full&sslrootcert={postgres.certificate}"
    )
    deployment.start("serve")
    job = deployment.client.wait(deployment.client.submit(sample, QUICK).id, timeout=300)
    assert is_right(deployment.client.result(job.id))


def test_the_queue_is_ours_whatever_the_path_and_the_environment(
    deploy, sample, tmp_path, monkeypatch
):
    elsewhere = f"redis://127.0.0.1:{free_port()}/0"
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", elsewhere)
    monkeypatch.setenv("CELERY_LOADER", "another.application:Loader")
    data_dir = tmp_path / "disk" / "a?b;c%20d#e ü"
    deployment = deploy(data_dir=data_dir)
    deployment.start("serve")
    job = deployment.client.wait(deployment.client.submit(sample, QUICK).id, timeout=300)
    assert is_right(deployment.client.result(job.id))
    assert list(data_dir.parent.iterdir()) == [data_dir]
    assert (data_dir / "broker.sqlite").stat().st_size


def test_without_the_shared_folder_no_job_is_taken_failed_or_erased(
    deploy, postgres, sample, tmp_path
):
    deployment = deploy(postgres, lease_seconds=4)
    client, http, mount = deployment.client, deployment.http, tmp_path / "mount"
    deployment.start("api")
    worker = deployment.start("worker", data_dir=mount)
    first = client.submit(sample, QUICK)
    refused = deployment.caisc("api", data_dir=mount, port=0)
    assert refused.returncode == 2 and "is not the data folder" in refused.stderr
    until(lambda: deployment.events("data_folder_missing", pid=worker.pid))
    assert http.get("/readyz").json()["detail"] == "Not ready: no worker is alive."
    assert not mount.exists() and client.job(first.id).status == "queued"

    mount.symlink_to(deployment.data_dir)
    assert client.wait(first.id, timeout=300).attempts == 1

    # The folder goes while a job runs, and leaves an empty mount point.
    with held(worker):
        second = client.submit(sample, QUICK)
        until(lambda: deployment.stored(second.id))
        deployment.data_dir.rename(tmp_path / "away")
        deployment.data_dir.mkdir()
    deployment.until_status(second.id, "queued")
    until(lambda: "no worker" in (detail := http.get("/readyz").json()["detail"]) and detail)
    path = f"/v1/jobs/{first.id}"
    for response in (post_job(http, sample), http.get(f"{path}/result"), http.delete(path)):
        assert problem(response) == (503, "data_folder_unavailable")
    assert http.get("/metrics").status_code == 200

    deployment.data_dir.rmdir()
    (tmp_path / "away").rename(deployment.data_dir)
    assert client.wait(second.id, timeout=60).attempts == 1
    assert is_right(client.result(first.id)) and is_right(client.result(second.id))
