"""SHA-256 of the inputs."""

import hashlib
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from caisc_engine.io.archive import folder_files
from caisc_engine.io.source import Source


def start_digests(sources: dict[str, Source]) -> dict[str, Future[str]]:
    """Hash the inputs on a thread of their own."""
    hasher = ThreadPoolExecutor(1)
    digests = {
        name: hasher.submit(_digest, source)
        for name, source in sources.items()
        if source.path.is_file() or source.path.is_dir()
    }
    hasher.shutdown(wait=False)
    return digests


def _digest(source: Source) -> str:
    """Of a file as it was given; of a folder, that of the list that `sha256sum` would print."""
    if not source.path.is_dir():
        return _file_digest(source.path)
    lines = (f"{_file_digest(path)}  {name}\n" for name, path in folder_files(source))
    return hashlib.sha256("".join(lines).encode(errors="replace")).hexdigest()


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
