"""HDF5 files, opened so that they can reach no other file, and read without extra copies."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array

from caisc_engine.core.kernels import in_blocks
from caisc_engine.io.archive import decompressed
from caisc_engine.io.entries import Entries, Runs, compressed, runs_of
from caisc_engine.io.source import Source, shown

_BLOCK_VALUES = 2**21
_GZIP, _SHUFFLE = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE
_OWN_FILTERS: tuple[list[int], ...] = ([], [_GZIP], [_SHUFFLE, _GZIP])


@contextmanager
def open_hdf5(source: Source) -> Iterator[tuple[Source, h5py.File]]:
    """The file, with the source that has its unpacked bytes."""
    source = decompressed(source)
    # By name, HDF5 would refuse a file that the caller holds open, as a backed AnnData does.
    with source.parsing(), source.path.open("rb") as stream, h5py.File(stream, "r") as file:
        links: dict[str, object] = {}
        file.visititems_links(links.__setitem__)  # The visit follows no link.
        for name, link in links.items():
            _check_item(source, name, file[name] if isinstance(link, h5py.HardLink) else link)
        yield source, file


def _check_item(source: Source, name: str, item: object) -> None:
    if isinstance(item, h5py.Group | h5py.SoftLink | h5py.Datatype):
        return
    if not isinstance(item, h5py.Dataset) or item.is_virtual or item.external:
        message = f"{shown(name)} is a link to another file. Save a self-contained file."
        raise source.error("external_link", message)
    for code, title in _filters(item).items():
        if not h5py.h5z.filter_avail(code):
            import_module("hdf5plugin")  # It registers zstd, Blosc, LZ4 and others.
        if not h5py.h5z.filter_avail(code):
            found = f"HDF5 with the compression filter {code} ({shown(title)})"
            raise source.wrong_format("a file with gzip or no compression", found)


def _filters(dataset: h5py.Dataset) -> dict[int, str]:
    """The code and the name of each, in the order of writing."""
    settings = dataset.id.get_create_plist()
    filters = map(settings.get_filter, range(settings.get_nfilters()))
    return {code: title.decode(errors="replace") for code, _, _, title in filters}


def read_strings(source: Source, dataset: h5py.Dataset) -> list[str]:
    values = read_column(source, dataset).tolist()
    if h5py.check_string_dtype(dataset.dtype):
        return list(map(str.strip, map(bytes.decode, values)))
    return [str(value).removesuffix(".0") for value in values]


def read_column(source: Source, dataset: h5py.Dataset) -> NDArray[Any]:
    """A dataset with one value for each cell or feature."""
    source.check_limit("max_features", dataset.size, "names")
    source.check_limit("max_side_file_bytes", dataset.nbytes, "bytes of names")
    return np.asarray(dataset[:])


def read_compressed(
    source: Source, group: h5py.Group, shape: tuple[int, int], by_cell: bool = True
) -> csr_array:
    """(cells, features) from a group's `data`, `indices` and `indptr`, CSR if `by_cell`."""
    data, indices, pointers = group["data"], group["indices"], group["indptr"]
    source.check_shape(*shape, max(data.size, indices.size))
    source.check_unpacked(data.nbytes + indices.nbytes)
    if pointers.shape != (shape[not by_cell] + 1,):
        raise source.damaged("its sparse matrix does not have the shape that it states")
    indptr = pointers[:].astype(np.int64)
    if by_cell:
        vectors = _vector(source, data, np.float32), _vector(source, indices, np.int32)
        return compressed(source, *vectors, indptr, shape)
    if indptr[0] or indptr[-1] != data.size:
        raise source.damaged("the parts of its sparse matrix do not fit together")
    entries = Entries(source)
    step = max(_BLOCK_VALUES * shape[1] // max(data.size, 1), 1)
    for first in range(0, shape[1], step):
        part = indptr[first : first + step + 1]
        span = slice(part[0], part[-1])
        vectors = data.astype(np.float32)[span], indices.astype(np.int32)[span]
        block = compressed(source, *vectors, part - part[0], (len(part) - 1, shape[0]))
        entries.add(runs_of(block, first))
    return entries.sparse((shape[1], shape[0]), transpose=True)


def read_dense(source: Source, dataset: h5py.Dataset, by_cell: bool = True) -> csr_array:
    """(cells, features) from a dense dataset, whose rows are cells if `by_cell`, block by block."""
    height, width = dataset.shape
    source.check_shape(*(dataset.shape if by_cell else (width, height)))
    source.check_unpacked(dataset.nbytes)
    entries = Entries(source)
    chunk_rows = dataset.chunks[0] if getattr(dataset, "chunks", None) else 1
    step = max(_BLOCK_VALUES // max(width, 1) // chunk_rows, 1) * chunk_rows
    step = min(step, max(32 * _BLOCK_VALUES // max(width, 1), 1))
    for first in range(0, height, step):
        block = dataset[first : first + step].astype(np.float32, copy=False)
        present = block != 0
        places = np.flatnonzero(present)
        rows = np.arange(first, first + len(block), dtype=np.int32)
        lengths = np.count_nonzero(present, axis=1).astype(np.int32)
        columns = (places % width).astype(np.int32)
        entries.add(Runs(rows, lengths, columns, block.ravel()[places]))
    return entries.sparse((height, width), transpose=not by_cell)


def _vector(source: Source, dataset: h5py.Dataset, dtype: DTypeLike) -> NDArray[Any]:
    """A one-dimensional dataset, converted as it is read."""
    vector = np.empty(len(dataset), dtype)
    if pieces := _pieces(dataset):
        _read_pieces(source, dataset, pieces, vector)
    else:
        for start in range(0, len(vector), _BLOCK_VALUES):
            vector[start : start + _BLOCK_VALUES] = dataset[start : start + _BLOCK_VALUES]
    return vector


def _pieces(dataset: h5py.Dataset) -> list[tuple[int, int, int]]:
    """Each chunk's first value, place in the file and bytes, if all are plain or all gzip."""
    if dataset.dtype.kind not in "iuf" or list(_filters(dataset)) not in _OWN_FILTERS:
        return []
    if dataset.file.userblock_size:  # Releases of HDF5 differ on whether a place counts it.
        return []
    if dataset.chunks is None:
        place, size = dataset.id.get_offset(), dataset.dtype.itemsize
        starts = range(0, 0 if place is None else len(dataset), _BLOCK_VALUES)
        return [(start, place + start * size, _BLOCK_VALUES * size) for start in starts]
    chunks: list[Any] = []
    dataset.id.chunk_iter(chunks.append)
    pieces = [(x.chunk_offset[0], x.byte_offset, x.size) for x in chunks if not x.filter_mask]
    complete = [piece[0] for piece in pieces] == list(range(0, len(dataset), dataset.chunks[0]))
    return pieces if complete else []


def _read_pieces(
    source: Source, dataset: h5py.Dataset, pieces: list[tuple[int, int, int]], vector: NDArray[Any]
) -> None:
    """On all threads, and with ISA-L. HDF5 would read on one, and with zlib."""
    (size,), dtype = dataset.chunks or (_BLOCK_VALUES,), dataset.dtype
    packed, shuffled = dataset.compression is not None, dataset.shuffle

    def inflated(data: bytes) -> NDArray[Any]:
        stream = isal_zlib.decompressobj()
        chunk = np.frombuffer(stream.decompress(data, size * dtype.itemsize + 1), np.uint8)
        if not stream.eof:
            raise ValueError("a compressed chunk does not end")
        return (_unshuffled(chunk.reshape(dtype.itemsize, size)) if shuffled else chunk).view(dtype)

    def read(first: int, last: int) -> None:
        with source.path.open("rb") as file:
            for start, place, length in (
                pieces[first:last] if packed else _joined(pieces[first:last])
            ):
                part = vector[start : start + (size if packed else length // dtype.itemsize)]
                file.seek(place)
                if packed:
                    part[:] = inflated(file.read(length)).reshape(size)[: len(part)]
                elif dtype != vector.dtype:
                    part[:] = np.frombuffer(file.read(len(part) * dtype.itemsize), dtype, len(part))
                elif file.readinto(part.data) != part.nbytes:
                    raise ValueError("a chunk does not end")

    if not packed and any(length != size * dtype.itemsize for _, _, length in pieces):
        raise ValueError("a chunk has the wrong size")
    in_blocks(read, len(pieces), max(_BLOCK_VALUES // size, 1))


def _joined(pieces: list[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    """Neighbours in the file as one piece, since each read has to take the GIL again."""
    joined = pieces[:1]
    for piece in pieces[1:]:
        start, place, length = joined[-1]
        if piece[1] == place + length:
            joined[-1] = start, place, length + piece[2]
        else:
            joined.append(piece)
    return joined


def _unshuffled(planes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Undo HDF5's shuffle filter. The high bytes of counts and indices are all zero."""
    values = np.zeros(planes.shape[::-1], np.uint8)
    for byte in np.flatnonzero(planes.max(axis=1)):
        values[:, byte] = planes[byte]
    return values.ravel()
