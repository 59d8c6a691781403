"""Real Redis and PostgreSQL servers on loopback, for the tests and the benchmarks."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg


class MissingProgram(Exception):
    pass


def until(condition, seconds=120, pause=0.02):
    """The first true value of `condition`. The limit is generous: only a failure waits it out."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def accepts(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if found := debian[-1] if debian else shutil.which(name):
        return str(found)
    raise MissingProgram(f"{name} is not installed")


class Redis:
    """Keeps nothing on disk, so a restart forgets the queue."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(
            [program("redis-server"), *options], stdout=subprocess.DEVNULL
        )
        until(lambda: accepts(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self):
        initdb = program("initdb")
        self.port = free_port()
        self._numbers = itertools.count()
        self._user = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
        # Not under pytest's own folder, which the server's user may not enter.
        self._folder = tempfile.mkdtemp(prefix="caisc-postgres-")
        if self._user:
            shutil.chown(self._folder, **self._user)
        assert self._spawn(initdb, "--no-sync", "-A", "trust", "-U", "caisc").wait() == 0
        self.start()

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self.process = self._spawn(program("postgres"), *options)
        until(self._answers, pause=0.1)

    def crash(self):
        """Stop with no checkpoint, so that the next start must recover."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def remove(self):
        self.crash()
        shutil.rmtree(self._folder)

    def new_database(self):
        name = f"caisc{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgresql://caisc@127.0.0.1:{self.port}/{database}"

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True
        return False

    def _spawn(self, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([*command, "-D", self._folder], cwd="/", **quiet, **self._user)
