"""Folders, zip and tar archives, and compressed files that a library needs unpacked.

Members are written under names of our own making, so none can land outside the scratch folder.
"""

import re
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO

from caisc_engine.io.signatures import unread_container
from caisc_engine.io.source import BLOCK_BYTES, Source, examples

CONTAINERS = ("folder", "zip", "tar")

_FILTERED = re.compile(r"(?<!un)(?<!non)(?<!un[-_])(?<!no[nt][-_])filtered", re.IGNORECASE)


def members(source: Source) -> list[Source]:
    """The ordinary, visible files of a folder or an archive, in the order of their names."""
    if source.kind == "folder":
        found = [source.at(path, name) for name, path in folder_files(source)]
    else:
        with source.parsing():
            found = list(_unpack(source))
    return sorted(found, key=lambda member: member.member or "")


def folder_files(source: Source) -> list[tuple[str, Path]]:
    files = []
    for count, path in enumerate(source.path.rglob("*"), 1):
        source.check_limit("max_archive_members", count, "files in the folder")
        name = path.relative_to(source.path).as_posix()
        if path.is_file() and _visible(name):
            files.append((name, path))
    return sorted(files)


def opened(source: Source) -> Source | list[Source]:
    """A file as it is; the only file of a container; or else all the files of a container."""
    if source.kind not in CONTAINERS:
        return source
    files = members(source)
    names = [file.member or "" for file in files]
    if not any(".mtx" in name for name in names) and (found := unread_container(names)):
        raise source.wrong_format("a format that is read here", found)
    if not files:
        raise source.error("empty_file", "The folder or archive holds no files.")
    return files[0] if len(files) == 1 else files


def single_file(source: Source) -> Source:
    if isinstance(files := opened(source), list):
        raise source.error(
            "unsupported_format", f"Give one file; this holds several: {listing(files)}."
        )
    return files


def listing(files: list[Source]) -> str:
    return examples((file.member or "" for file in files), 8)


def decompressed(source: Source) -> Source:
    """The same file where a library can seek in it."""
    return spill(source, source.chunks()) if source.decompressor else source


def spill(source: Source, chunks: Iterable[bytes]) -> Source:
    """A scratch file of these bytes, in the place of `source`."""
    with NamedTemporaryFile(dir=source.context.scratch, delete=False) as file:
        file.writelines(chunks)
    return source.at(Path(file.name), source.member)


def _visible(name: str) -> bool:
    """False for the files that macOS and editors leave beside the data."""
    path = PurePosixPath(name)
    return (
        not path.name.startswith(".") or path.name == ".zgroup"
    ) and "__MACOSX" not in path.parts


def _unpack(source: Source) -> Iterator[Source]:
    total = 0
    entries = _zip_entries(source) if source.kind == "zip" else _tar_entries(source)
    for count, (name, size, stream) in enumerate(entries, 1):
        total += size
        source.check_limit("max_archive_members", count, "files in the archive")
        source.check_unpacked(total)
        if stream and _visible(name):
            chunks = iter(partial(stream.read, BLOCK_BYTES), b"")
            yield source.at(spill(source, chunks).path, name)


def _zip_entries(source: Source) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with zipfile.ZipFile(source.path) as archive:
        for entry in archive.infolist():
            with archive.open(entry) as stream:
                name = entry.filename.replace("\\", "/")
                yield name, entry.file_size, None if name.endswith("/") else stream


def _tar_entries(source: Source) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    # Unpacked first, so that the limits and the checksum cover the tar's own headers too.
    with tarfile.open(decompressed(source).path, "r:") as archive:
        for entry in archive:
            yield entry.name, entry.size, archive.extractfile(entry) if entry.isfile() else None


def find(files: list[Source], pattern: str) -> Source | None:
    """The one file whose name, less any `.gz`, ends as the pattern says."""
    found = [file for file in files if re.search(f"({pattern})(\\.gz)?$", file.member or "", re.I)]
    # A file that was unpacked beside its own .gz is the same file.
    if len({(file.member or "").removesuffix(".gz") for file in found}) > 1:
        message = f"Several files could be meant: {listing(found)}. Give one sample's files only."
        raise found[0].at(found[0].path, None).error("ambiguous_archive", message)
    return found[0] if found else None


def filtered(files: list[Source]) -> list[Source]:
    """Where a pipeline's output has cells beside all droplets, the files of the cells."""
    return [file for file in files if _FILTERED.search(file.member or "")] or files
