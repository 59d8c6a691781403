"""docker-compose.yml as Compose reads it, and its commands against real servers."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from caisc_engine.io.limits import ReadLimits
from caisc_jobs.settings import Settings
from tests.service.deployment import TOKEN, plain_environment
from tests.service.samples import QUICK, is_right

ROOT = Path(__file__).parents[2]
SECRETS = {"CAISC_TOKEN": TOKEN, "POSTGRES_PASSWORD": "first", "REDIS_PASSWORD": "second"}


@pytest.fixture(scope="module")
def read_config():
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"]).returncode == 0:
            options = ["--env-file", os.devnull, "-f", ROOT / "docker-compose.yml"]
            return lambda secrets, command=command, options=options: subprocess.run(
                [*command, *options, "config", "--format", "json"],
                env={"PATH": os.environ["PATH"], **secrets},
                capture_output=True,
                text=True,
            )
    pytest.skip("neither docker-compose nor `docker compose` is installed")


@pytest.fixture(scope="module")
def services(read_config):
    config = read_config(SECRETS)
    assert config.returncode == 0, config.stderr
    return json.loads(config.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(read_config, missing):
    config = read_config({name: text for name, text in SECRETS.items() if name != missing})
    assert config.returncode != 0 and missing in config.stderr


def test_only_the_api_is_published_and_only_on_loopback(services):
    ports = [(name, p["host_ip"]) for name, each in services.items() for p in each.get("ports", [])]
    assert ports == [("api", "127.0.0.1")]
    assert all(service["healthcheck"]["test"] for service in services.values())
    assert services["api"]["volumes"] == services["worker"]["volumes"]


def test_its_commands_variables_and_health_checks_work(services, deploy, postgres, sample):
    deployment = deploy(postgres, host="127.0.0.1")
    for name in ("api", "worker"):
        given = services[name]["environment"].items()
        variables = {key.removeprefix("CAISC_").lower(): text for key, text in given}
        assert set(variables) <= {*Settings.model_fields, *ReadLimits.model_fields}
        # Only the addresses differ from those inside the containers.
        program, command = services[name]["command"]
        assert program == "caisc"
        deployment.start(command, **variables | deployment.settings)
    job = deployment.client.wait(deployment.client.submit(sample, QUICK).id)
    assert is_right(deployment.client.result(job.id))
    for name in ("api", "worker"):
        _, program, *arguments = services[name]["healthcheck"]["test"]
        check = [Path(sys.executable).with_name(program), *arguments]
        subprocess.run(check, env=plain_environment(**deployment.settings), check=True)
