"""AnnData files, read with h5py: importing anndata costs more than reading most of them."""

from functools import cached_property
from typing import Any

import h5py
import numpy as np

from caisc_engine.core.arrays import Floats
from caisc_engine.genome.chromosomes import Positions
from caisc_engine.io.formats.hdf5 import read_column, read_compressed, read_dense, read_strings
from caisc_engine.io.matrix import Matrix
from caisc_engine.io.source import Source, examples, shown
from caisc_engine.io.text.dialect import as_number, heading
from caisc_engine.io.text.header import CHROM_TITLES, END_TITLES, GENE_TITLES, START_TITLES

_VELOCITY_LAYERS = {"spliced", "unspliced", "ambiguous"}
_SAMPLED_VALUES = 100_000
_MOST_VARIABLE_GENES = 6000


def read_h5ad(source: Source, file: h5py.File) -> Matrix:
    source.report.format = "h5ad"
    if not all(isinstance(file.get(name), h5py.Group) for name in ("obs", "var")):
        message = "This HDF5 file is neither a 10x .h5 nor an .h5ad of anndata 0.7 or later."
        raise source.error("unsupported_format", message)
    name, stored = _counts(source, file)
    source.note(f"Counts are from {shown(name)}.")
    obs, var = (
        _Frame(source, file["obs"]),
        _Frame(source, file["raw/var" if name == "raw" else "var"]),
    )
    cells, features = obs.index, var.index
    shape = len(cells), len(features)
    if isinstance(stored, h5py.Dataset):
        values = read_dense(source, stored)
    else:
        by_cell = _text(stored.attrs.get("encoding-type", "")) != "csc_matrix"
        values = read_compressed(source, stored, shape, by_cell)
    if values.shape != shape:
        raise source.damaged("its matrix does not have the shape of `obs` and `var`")
    other_names = var.text(GENE_TITLES)
    matrix = Matrix(source, cells, features, values, other_names, _positions(var), _groups(obs))
    return matrix.only_gene_expression(var.text({"featuretypes"}))


def _counts(source: Source, file: h5py.File) -> tuple[str, Any]:
    """The matrix that the parameter names, or else the one that is most like counts."""
    places = {
        "X": "X",
        **{name: f"layers/{name}" for name in file.get("layers", ())},
        "raw": "raw/X",
    }
    stored = {name: file[path] for name, path in places.items() if path in file}
    if wanted := source.context.params.h5ad_layer:
        if wanted not in stored:
            message = f"`h5ad_layer` is {shown(wanted)}, and the file has {examples(stored, 12)}."
            raise source.error("unknown_layer", message)
        return wanted, stored[wanted]
    if not stored:
        raise source.error("empty_file", "The file holds no matrix.")

    # scanpy's tutorials keep every gene in `raw`, and only the variable ones in the rest.
    kept = _width(next(iter(stored.values())))
    is_subset = "raw" in stored and kept <= min(_width(stored["raw"]) / 2, _MOST_VARIABLE_GENES)

    def merit(name: str) -> tuple[bool, ...]:
        sample = _first_values(stored[name])
        unscaled = bool(len(sample)) and (source.name == "bins" or sample.min() >= 0)
        complete = name not in _VELOCITY_LAYERS and (name == "raw" or not is_subset)
        graded = bool(np.any(sample % 1) or np.any(sample > 1))
        whole = bool(np.all(sample % 1 == 0))
        named = "count" in name.lower() and not any(w in name.lower() for w in ("log", "norm"))
        return unscaled, complete, graded, whole, whole and name == "X", named

    best = max(stored, key=merit)
    return best, stored[best]


def _width(stored: Any) -> int:
    return int((stored.shape if isinstance(stored, h5py.Dataset) else stored.attrs["shape"])[1])


def _first_values(stored: Any) -> Any:
    if isinstance(stored, h5py.Dataset):
        rows = _SAMPLED_VALUES // max(stored.shape[1], 1) + 1
        values = stored[:rows, :_SAMPLED_VALUES].ravel()
    else:
        values = stored["data"][:_SAMPLED_VALUES]
    return values[np.isfinite(values)].astype(np.float64)


def _positions(var: "_Frame") -> Positions | None:
    chrom, first, last = var.text(CHROM_TITLES), var.titled(START_TITLES), var.titled(END_TITLES)
    if chrom is None or first is None or last is None:
        return None
    start, end = var.numbers(first), var.numbers(last)
    start[~(np.isfinite(start) & np.isfinite(end))] = -1
    return Positions(chrom, start.astype(np.int64), np.nan_to_num(end, posinf=0).astype(np.int64))


def _groups(obs: "_Frame") -> dict[str, list[str]]:
    """The columns that the parameters name; each is looked for in the side file first."""
    params = obs.source.context.params
    wanted = {"labels": params.labels_column, "annotations": params.annotations_column}
    if any(wanted.values()):
        obs.source.note(f"`obs` has the columns {examples(obs.columns, 40) or 'none'}.")
    return {use: obs.column(name) for use, name in wanted.items() if name in obs.columns}


def _text(attribute: Any) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)


class _Frame:
    """A data frame in any of the encodings since anndata 0.7. Missing values are empty."""

    def __init__(self, source: Source, group: h5py.Group) -> None:
        self.source, self.group = source, group
        self.columns = list(map(_text, np.atleast_1d(group.attrs.get("column-order", []))))
        self._index_name = _text(group.attrs.get("_index", "_index"))

    @cached_property
    def index(self) -> list[str]:
        return self._read(self.group[self._index_name])

    def titled(self, titles: set[str]) -> str | None:
        """The name of the first column that has one of these titles."""
        found = (name for name in self.columns if heading(name) in titles)
        return next((name for name in found if name != self._index_name), None)

    def text(self, titles: set[str]) -> list[str] | None:
        return self.column(name) if (name := self.titled(titles)) else None

    def numbers(self, name: str) -> Floats:
        item = self.group[name]
        plain = isinstance(item, h5py.Dataset) and "categories" not in item.attrs
        if plain and item.dtype.kind in "iuf" and item.shape == (len(self.index),):
            return read_column(self.source, item).astype(np.float64)
        return np.array(list(map(as_number, self.column(name))))

    def column(self, name: str) -> list[str]:
        values = self._read(self.group[name])
        if len(values) != len(self.index):
            raise self.source.damaged(f"its column {shown(name)} has the wrong length")
        return values

    def _read(self, item: Any) -> list[str]:
        if isinstance(item, h5py.Group) and "codes" in item:
            return self._decoded(item["codes"], item["categories"])
        if isinstance(item, h5py.Group):
            values = self._read(item["values"])
            masks = zip(values, read_column(self.source, item["mask"]).tolist(), strict=True)
            return ["" if masked else value for value, masked in masks]
        if "categories" in item.attrs:
            return self._decoded(item, item.file[item.attrs["categories"]])
        return read_strings(self.source, item)

    def _decoded(self, codes: h5py.Dataset, categories: Any) -> list[str]:
        names = [*self._read(categories), ""]  # The code of a missing value is -1.
        return [names[code] for code in read_column(self.source, codes).tolist()]
