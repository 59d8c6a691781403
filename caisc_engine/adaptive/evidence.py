"""From a sample to the cells worth clustering and one layer per kind of evidence."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np

from caisc_engine.adaptive.contiguity import Windows, equal_windows
from caisc_engine.adaptive.coordinates import distance_coordinates, profile_coordinates
from caisc_engine.adaptive.gaussian import GaussianLayer
from caisc_engine.adaptive.layer import Layer
from caisc_engine.adaptive.quality import set_aside_empty_cells
from caisc_engine.arrays import Floats, Ints
from caisc_engine.clustering.roster import Roster
from caisc_engine.dna.fits import CellFits
from caisc_engine.expression.genes import autosomal_genes, cell_totals
from caisc_engine.expression.windows import expression_windows
from caisc_engine.journal import Journal
from caisc_engine.kernels import in_blocks
from caisc_engine.model import LayerName
from caisc_engine.params import Params
from caisc_engine.snv.sightings import sightings

# Weighing genes by their information makes a stricter filter needless.
_MIN_MEAN_EXPRESSION = 0.02
_DNA_CEILING = 5.0
_HIGHEST_RATIO = 4.0


@dataclass(frozen=True)
class Evidence:
    positions: Ints
    """Where the cells stand in the sample. Their order here is shuffled by name and seed."""
    layers: dict[LayerName, Layer]
    min_mean_expression: float | None


def gather(roster: Roster, dna: CellFits | None, params: Params, journal: Journal) -> Evidence:
    sample = roster.sample
    with journal.stage("cnv"):
        depths = (
            cell_totals(sample.expression, autosomal_genes(sample.expression))
            if sample.expression
            else None
        )
    empty = set_aside_empty_cells(roster, depths, dna)
    positions = _shuffled(roster.assigned(params.k), sample.cells, params.seed)

    def rows_in(cells: list[str], unusable: Collection[int] = ()) -> Ints:
        """Each clustered cell's row among a layer's own cells, or -1."""
        rows = np.delete(np.arange(len(cells)), list(unusable))
        return roster.spread(sample.index(cells)[rows], rows, -1)[positions]

    layers: dict[LayerName, Layer] = {}
    min_mean = None
    if sample.alleles:
        with journal.stage("snv"):
            layers["snv"] = sightings(sample.alleles, rows_in(sample.alleles.cells))
    with journal.stage("cnv"):
        if sample.expression and depths:
            given = params.min_mean_expression
            min_mean = _MIN_MEAN_EXPRESSION if given is None else given
            rows = rows_in(sample.expression.cells, empty["cnv"])
            windows = expression_windows(sample.expression, rows[rows >= 0], depths[0], min_mean)
            layers["cnv"] = _window_layer(*windows, rows)
        if sample.profiles:
            rows = rows_in(sample.profiles.cells)
            layers["cnv"] = _ready_layer(
                profile_coordinates(sample.profiles, rows[rows >= 0]), rows
            )
    if dna:
        with journal.stage("dna"):
            rows = rows_in(dna.bins.cells, empty["dna"])
            layers["dna"] = _window_layer(*_dna_windows(dna, rows[rows >= 0]), rows)
    for name, ready in sample.distances.items():
        with journal.stage(name):
            rows, rng = rows_in(ready.cells), np.random.default_rng(params.seed)
            layers[name] = _ready_layer(
                distance_coordinates(ready.values, rows[rows >= 0], rng), rows
            )
    return Evidence(positions, layers, min_mean)


def _shuffled(positions: Ints, cells: list[str], seed: int) -> Ints:
    """An order that depends on names and seed alone, so that any first cells are a fair sample."""
    salt = seed.to_bytes(4)
    digests = b"".join(
        blake2b(cells[p].encode(), digest_size=8, salt=salt).digest() for p in positions
    )
    return positions[np.argsort(np.frombuffer(digests, "<u8"))]


def _dna_windows(fits: CellFits, rows: Ints) -> tuple[Floats, Windows]:
    """(rows, windows) roots of reads over those expected, which evens the noise across levels."""
    loci = fits.bins.loci
    window, boundaries = equal_windows(fits.expected.weight.astype(np.float64), loci.boundaries())
    starts = np.flatnonzero(np.diff(window, prepend=-1))

    def roots(start: int, stop: int) -> Floats:
        counts, exposure = (
            np.add.reduceat(x, starts, axis=1) for x in fits.expected.reads(rows[start:stop])
        )
        ratio = np.divide(counts, exposure, out=np.ones_like(counts), where=exposure > 0)
        return np.asarray(2 * np.sqrt(np.minimum(ratio, _HIGHEST_RATIO)))

    values = np.vstack(in_blocks(roots, len(rows), 128))
    level = values.mean(axis=0)
    return values - level, Windows(boundaries, np.maximum(level / 2, 0.1), _DNA_CEILING)


def _window_layer(values: Floats, windows: Windows, rows: Ints) -> GaussianLayer:
    """Remove each cell's overall level, and measure its noise between neighbouring windows."""
    direction = (windows.response / np.linalg.norm(windows.response)).astype(np.float32)

    def centre(start: int, stop: int) -> Floats:
        block = values[start:stop]
        block -= np.outer(block @ direction, direction)
        # Mean absolute steps: a breakpoint moves them far less than it would their squares.
        return np.asarray(np.abs(np.diff(block, axis=1)).sum(axis=1) / max(1, block.shape[1] - 1))

    noise = np.concatenate(in_blocks(centre, len(values), 1024)) * np.sqrt(np.pi) / 2
    typical = max(float(np.median(noise)), 1e-9)
    values /= typical
    precision = 1 / np.maximum(noise / typical, 0.5) ** 2
    layer = _spread(values, precision, rows, replace(windows, response=windows.response / typical))
    return replace(layer, contiguous_variance=float(windows.energy(values).mean()))


def _ready_layer(values: Floats, rows: Ints) -> GaussianLayer:
    values /= max(float(np.sqrt(np.mean(values**2))), 1e-30)
    return _spread(values, np.ones(len(values)), rows, None)


def _spread(
    values: Floats, precision: Floats, rows: Ints, windows: Windows | None
) -> GaussianLayer:
    """Give the cells that the layer lacks a row of zeros with no weight."""
    if len(values) < len(rows):
        source = np.where(rows < 0, len(values), np.cumsum(rows >= 0) - 1)
        values = np.pad(values, ((0, 1), (0, 0)))[source]
        precision = np.append(precision, 0)[source]
    return GaussianLayer(values, precision.astype(np.float32), windows)
