from contextlib import ExitStack

import pytest

from tests.service.deployment import Deployment
from tests.service.samples import QUICK, two_clones
from tests.service.servers import MissingProgram, Postgres, program


@pytest.fixture(scope="session")
def postgres():
    try:
        program("redis-server")
        server = Postgres(fsync=False)
    except MissingProgram as missing:
        pytest.skip(str(missing))
    yield server
    server.remove()


@pytest.fixture(scope="module", params=["embedded", "redis+postgresql"])
def back_end(request):
    """What `Deployment` takes as `postgres`."""
    return None if request.param == "embedded" else request.getfixturevalue("postgres")


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    return two_clones(tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="session")
def large_sample(tmp_path_factory):
    return two_clones(tmp_path_factory.mktemp("large"), cells=4000)


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """`caisc serve` with threaded jobs, shared by the tests that do it no harm."""
    with Deployment(tmp_path_factory.mktemp("served"), threads=2) as deployment:
        deployment.start("serve")
        yield deployment


@pytest.fixture(scope="session")
def finished_job(served, sample):
    return served.client.wait(served.client.submit(sample, QUICK).id).id


@pytest.fixture
def deploy(tmp_path):
    """Its workers run a few small jobs, which load their own kernels in far less time than all."""

    def make(*args, preload=False, **settings):
        return stack.enter_context(Deployment(tmp_path, *args, preload=preload, **settings))

    with ExitStack() as stack:
        yield make
