"""`caisc token`: who may call the service."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from caisc_cli.serve import DataDir, read_settings
from caisc_cli.terminal import say, show_table, warn

if TYPE_CHECKING:
    from caisc_jobs.tokens import Tokens

app = typer.Typer(no_args_is_help=True, help="Create, list and revoke the service's tokens.")

Name = Annotated[str, typer.Argument(help="The caller, who owns the jobs sent with the token.")]


@app.command()
def create(name: Name, data_dir: DataDir = None) -> None:
    """Print a new token. It cannot be shown again."""
    say(_tokens(data_dir).create(name))


@app.command("list")
def list_tokens(data_dir: DataDir = None) -> None:
    """Show the names of the valid tokens."""
    created = _tokens(data_dir).created().items()
    show_table(["Name", "Created"], ([name, f"{at:%Y-%m-%d %H:%M} UTC"] for name, at in created))


@app.command()
def revoke(name: Name, data_dir: DataDir = None) -> None:
    """End a token at once. Its jobs stay, and a new token of the same name sees them."""
    _tokens(data_dir).revoke(name)
    warn(f"Revoked `{name}`.")


def _tokens(data_dir: Path | None) -> "Tokens":
    from caisc_jobs.store import Store

    return Store(read_settings(data_dir=data_dir), guest=True).tokens
