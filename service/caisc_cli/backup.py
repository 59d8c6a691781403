"""`caisc backup` and `caisc restore`."""

from pathlib import Path
from typing import Annotated

import typer

from caisc_cli.serve import DataDir, read_settings
from caisc_cli.terminal import FAILURE, say, warn

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The backup's folder.")]


def backup(folder: Folder, data_dir: DataDir = None) -> None:
    """Copy the jobs, their files and the tokens, or update an earlier copy. The service may run."""
    from caisc_jobs.backup import back_up

    _report("Backed up", *back_up(read_settings(data_dir=data_dir), folder))


def restore(folder: Folder, data_dir: DataDir = None) -> None:
    """Fill an empty data folder and database from a backup, while the service is stopped."""
    from caisc_jobs.backup import restore

    _report("Restored", *restore(read_settings(data_dir=data_dir), folder))


def _report(done: str, count: int, lacking: list[str]) -> None:
    say(f"{done} {count:,} job{'s' * (count != 1)}.")
    if lacking:
        warn(f"Error: files of these jobs were already missing: {', '.join(lacking)}")
        raise typer.Exit(FAILURE)
