"""`caisc serve`, `caisc api` and `caisc worker`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import ValidationError

from caisc_cli.terminal import FAILURE, say
from caisc_jobs.logs import log_as_json
from caisc_jobs.validation import explain

if TYPE_CHECKING:
    from caisc_jobs.settings import Settings
    from caisc_service.server import Server

DataDir = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="The service's folder. Default: `CAISC_DATA_DIR`, or `caisc` among your user data.",
    ),
]
Host = Annotated[str | None, typer.Option(help="The address to listen on. Default: 127.0.0.1.")]
Port = Annotated[int | None, typer.Option(help="Default: 8000. 0 takes a free one.")]


def serve(
    port: Port = None,
    host: Host = None,
    data_dir: DataDir = None,
    workers: Annotated[int | None, typer.Option(help="Jobs to run at once. Default: 1.")] = None,
) -> None:
    """Run the API and its workers together. Needs no database server and no broker."""
    from caisc_worker.crew import Crew

    settings = read_settings(port=port, host=host, data_dir=data_dir, workers=workers)
    server = _server(settings)
    with Crew(settings, server.service.store):
        server.run_until_stopped()


def api(port: Port = None, host: Host = None, data_dir: DataDir = None) -> None:
    """Run the API alone, set up by `CAISC_*` variables."""
    _server(read_settings(port=port, host=host, data_dir=data_dir)).run_until_stopped()


def worker(
    data_dir: DataDir = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only test that a worker is alive on this host.")
    ] = False,
) -> None:
    """Run one worker alone, set up by `CAISC_*` variables. It takes one job at a time."""
    settings = read_settings(data_dir=data_dir)
    if check:
        from caisc_jobs.store import Store

        raise typer.Exit(0 if Store(settings, guest=True).workers.alive_on_this_host() else FAILURE)
    from caisc_worker.worker import Worker

    Worker(settings).run()


def read_settings(**flags: Any) -> "Settings":
    """The `CAISC_*` variables, overridden by the flags that are given."""
    from caisc_engine.io.limits import ReadLimits
    from caisc_jobs.settings import Settings, SetupError

    try:
        ReadLimits()  # a wrong one should stop the service now, not fail each job later
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        faults = ({**each, "loc": [f"CAISC_{each['loc'][0]}".upper()]} for each in error.errors())
        raise SetupError("bad_setting", explain(faults)) from None


def _server(settings: "Settings") -> "Server":
    from caisc_service.server import Server

    log_as_json(settings.log_level)
    server = Server(settings)
    if sys.stdout.isatty():  # elsewhere the output is JSON lines only
        say(f"CAISC is at {server.url}, and its API docs at {server.url}/docs")
        say(f"Your token is in {settings.token_file}; `caisc submit` finds it. Ctrl-C stops.")
    return server
