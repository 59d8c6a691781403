"""A submission's multipart body, streamed from disk and able to start again."""

import secrets
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from shutil import copyfileobj

from caisc_client.errors import ClientError
from caisc_engine.io.limits import ReadLimits

UploadCallback = Callable[[int, int], None]

# httpx's own encoder reads 64 KiB at a time and reports no progress.
_CHUNK_BYTES = 2**20


class Upload:
    def __init__(
        self,
        fields: Iterable[tuple[str, str]],
        files: Mapping[str, Path],
        on_upload: UploadCallback | None,
    ) -> None:
        self._boundary = secrets.token_hex(16)
        self._on_upload = on_upload
        self._pieces: list[bytes | Path] = []
        for name, text in fields:
            self._add(f'name="{name}"', text.encode(errors="surrogateescape"))
        for name, path in files.items():
            # The service has no use for the file's own name, which often names a patient.
            self._add(f'name="{name}"; filename="{name}"', path)
        self._pieces.append(f"--{self._boundary}--\r\n".encode())
        self.size = sum(
            len(piece) if isinstance(piece, bytes) else piece.stat().st_size
            for piece in self._pieces
        )

    @property
    def headers(self) -> dict[str, str]:
        content_type = f"multipart/form-data; boundary={self._boundary}"
        return {"Content-Type": content_type, "Content-Length": str(self.size)}

    def __iter__(self) -> Iterator[bytes]:
        sent = 0
        for piece in self._pieces:
            for chunk in [piece] if isinstance(piece, bytes) else _chunks(piece):
                yield chunk
                sent += len(chunk)
                if self._on_upload:
                    self._on_upload(sent, self.size)

    def _add(self, disposition: str, content: bytes | Path) -> None:
        head = f"--{self._boundary}\r\nContent-Disposition: form-data; {disposition}\r\n\r\n"
        self._pieces += [head.encode(), content, b"\r\n"]


def as_file(path: Path, spare: Path) -> Path:
    """A file as it is. A folder is packed into `spare`, and a pipe is copied there."""
    if path.is_file():
        return path
    if path.is_dir():
        _pack(path, spare)
    else:
        with path.open("rb") as source, spare.open("wb") as target:
            copyfileobj(source, target)
    return spare


def _pack(folder: Path, target: Path) -> None:
    files, most = [], ReadLimits().max_archive_members
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in name.parts):
            files.append(name)
        if len(files) > most:
            raise ClientError(f"{folder} holds over {most:,} files. Name the matrix's own folder.")
    with tarfile.open(target, "w") as archive:
        for name in sorted(files):
            # No owner and no time: the same files make the same archive, as a retry needs.
            member = tarfile.TarInfo(name.as_posix())
            member.size = (folder / name).stat().st_size
            with (folder / name).open("rb") as file:
                archive.addfile(member, file)


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")
