"""What the worker asks of the engine process."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel


class Task(BaseModel):
    name: str | None
    inputs: dict[str, Path]
    params: dict[str, Any]
    out: Path
    adds_to: Path | None
    """The results of the earlier job that is to get the new artifacts."""
    threads: int
