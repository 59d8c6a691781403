"""HDF5 files, opened so that they can reach no other file, and read without extra copies."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array

from caisc_engine.core.kernels import in_blocks
from caisc_engine.io.archive import decompressed
from caisc_engine.io.entries import Entries, Runs, compressed
from caisc_engine.io.source import Source, shown

_BLOCK_VALUES = 2**21


@contextmanager
def open_hdf5(source: Source) -> Iterator[h5py.File]:
    path = decompressed(source).path
    # By name, HDF5 would refuse a file that the caller holds open, as a backed AnnData does.
    with source.parsing(), path.open("rb") as stream, h5py.File(stream, "r") as file:
        # The visit follows no link; it stops at the first name that the test returns.
        if name := file.visititems_links(lambda name, link: _outside(file, name, link)):
            message = f"{shown(name)} is a link to another file. Save a self-contained file."
            raise source.error("external_link", message)
        yield file


def _outside(file: h5py.File, name: str, link: object) -> str | None:
    if isinstance(link, h5py.HardLink):
        item = file[name]
        return (
            name if isinstance(item, h5py.Dataset) and (item.is_virtual or item.external) else None
        )
    return None if isinstance(link, h5py.SoftLink) else name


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
        vectors = _vector(data, np.float32), _vector(indices, np.int32)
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
        entries.add(_runs(block, first))
    return entries.sparse((shape[1], shape[0]), transpose=True)


def read_dense(source: Source, dataset: h5py.Dataset) -> csr_array:
    """A dense (cells, features) dataset, made sparse block by block."""
    cells, features = dataset.shape
    source.check_shape(cells, features)
    source.check_unpacked(dataset.nbytes)
    entries = Entries(source)
    chunk_rows = dataset.chunks[0] if dataset.chunks else 1
    step = max(_BLOCK_VALUES // max(features, 1) // chunk_rows, 1) * chunk_rows
    step = min(step, max(32 * _BLOCK_VALUES // max(features, 1), 1))
    for first in range(0, cells, step):
        block = dataset[first : first + step].astype(np.float32, copy=False)
        present = block != 0
        places = np.flatnonzero(present)
        rows = np.arange(first, first + len(block), dtype=np.int32)
        lengths = np.count_nonzero(present, axis=1).astype(np.int32)
        columns = (places % features).astype(np.int32)
        entries.add(Runs(rows, lengths, columns, block.ravel()[places]))
    return entries.sparse((cells, features), transpose=False)


def _runs(block: csr_array, first_row: int) -> Runs:
    rows = np.arange(first_row, first_row + block.shape[0], dtype=np.int32)
    return Runs(rows, np.diff(block.indptr), block.indices, block.data)


def _vector(dataset: h5py.Dataset, dtype: DTypeLike) -> NDArray[Any]:
    """A one-dimensional dataset, converted as it is read."""
    vector = np.empty(len(dataset), dtype)
    if _is_plain_gzip(dataset):
        _inflate(dataset, vector)
    elif dataset.dtype == vector.dtype and len(vector):
        dataset.read_direct(vector)
    else:
        for start in range(0, len(vector), _BLOCK_VALUES):
            vector[start : start + _BLOCK_VALUES] = dataset[start : start + _BLOCK_VALUES]
    return vector


def _is_plain_gzip(dataset: h5py.Dataset) -> bool:
    if dataset.compression != "gzip" or dataset.fletcher32 or dataset.scaleoffset is not None:
        return False
    return bool(dataset.id.get_num_chunks() == -(-len(dataset) // dataset.chunks[0]))


def _inflate(dataset: h5py.Dataset, vector: NDArray[Any]) -> None:
    """Inflate the chunks with ISA-L on all threads; HDF5 would use zlib on one."""
    (size,), dtype, shuffled, handle = dataset.chunks, dataset.dtype, dataset.shuffle, dataset.id

    def inflate(first: int, last: int) -> None:
        for start in range(first, last, size):
            skipped_filters, packed = handle.read_direct_chunk((start,))
            stop = min(start + size, last)
            if skipped_filters:
                vector[start:stop] = dataset[start:stop]
                continue
            raw = isal_zlib.decompressobj()
            chunk = np.frombuffer(raw.decompress(packed, size * dtype.itemsize + 1), np.uint8)
            if not raw.eof:
                raise ValueError("a compressed chunk does not end")
            if shuffled:
                chunk = _unshuffled(chunk.reshape(dtype.itemsize, size))
            vector[start:stop] = chunk.view(dtype)[: stop - start]

    in_blocks(inflate, len(vector), size * max(_BLOCK_VALUES // size, 1))


def _unshuffled(planes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Undo HDF5's shuffle filter. The high bytes of counts and indices are all zero."""
    values = np.zeros(planes.shape[::-1], np.uint8)
    for byte in np.flatnonzero(planes.max(axis=1)):
        values[:, byte] = planes[byte]
    return values.ravel()
