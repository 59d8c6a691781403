"""From a sample to the cells worth clustering and one layer per kind of evidence."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from hashlib import blake2b

import numpy as np

from caisc_engine.adaptive.binomial import BinomialLayer
from caisc_engine.adaptive.contiguity import WINDOWS, Windows, equal_windows
from caisc_engine.adaptive.coordinates import distance_coordinates, profile_coordinates
from caisc_engine.adaptive.expression_windows import expression_windows
from caisc_engine.adaptive.gaussian import GaussianLayer
from caisc_engine.adaptive.layer import Layer
from caisc_engine.adaptive.quality import set_aside_empty_cells
from caisc_engine.adaptive.sightings import sightings
from caisc_engine.clustering.roster import Roster
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.journal import Journal
from caisc_engine.core.kernels import in_blocks
from caisc_engine.core.sample import Sample
from caisc_engine.dna.exposure import window_sums
from caisc_engine.dna.fits import CellFits
from caisc_engine.errors import InputError
from caisc_engine.expression.genes import autosomal_genes, cell_totals
from caisc_engine.model import LayerName
from caisc_engine.params import Params

# Weighing genes by their information makes a stricter filter needless.
_MIN_MEAN_EXPRESSION = 0.02
_DNA_CEILING = 5.0
_HIGHEST_RATIO = 4.0
_FEWEST_CELLS = 3

# Makes a layer from each clustered cell's row among the layer's own cells, or -1.
Builder = Callable[[Ints], Layer]


@dataclass(frozen=True)
class Evidence:
    positions: Ints
    """Where the cells stand in the sample. Their order here is shuffled by name and seed."""
    layers: dict[LayerName, Layer]
    min_mean_expression: float | None


def gather(roster: Roster, dna: CellFits | None, params: Params, journal: Journal) -> Evidence:
    sample, expression = roster.sample, roster.sample.expression
    depths = None
    if expression:
        with journal.stage("cnv"):
            depths = cell_totals(expression, autosomal_genes(expression))
    empty = set_aside_empty_cells(roster, depths, dna)
    positions = _shuffled(roster.assigned(params.k), sample.cells, params.seed)
    given = params.min_mean_expression
    min_mean = _MIN_MEAN_EXPRESSION if given is None else given

    sources = _sources(sample, depths, dna, min_mean, params.seed)
    layers: dict[LayerName, Layer] = {}
    for name, (cells, build) in sources.items():
        # Few reads at a variant are still evidence; a profile from few reads is not.
        usable = np.delete(
            np.arange(len(cells)), [] if name == "snv" else list(empty.get(name, ()))
        )
        rows = roster.spread(sample.index(cells)[usable], usable, -1)[positions]
        held = int((rows >= 0).sum())
        left_out = held < min(_FEWEST_CELLS, len(rows)) and len(sources) > 1
        if 2 * held < len(rows) or left_out:
            journal.warn(
                "layer_covers_few_cells",
                f"The {name} layer has evidence for only {held:,} of the {len(rows):,} cells to "
                f"cluster{', and is left out' if left_out else ''}. Check that the inputs name "
                "their cells alike.",
            )
        if not left_out:
            with journal.stage(name):
                layers[name] = build(rows)
    if not layers:
        raise InputError("too_few_cells", f"No layer has {_FEWEST_CELLS} cells to cluster.")
    _warn_of_blind_layers(layers, journal)
    return Evidence(positions, layers, min_mean if expression else None)


def _sources(
    sample: Sample,
    depths: tuple[Floats, Floats] | None,
    dna: CellFits | None,
    min_mean: float,
    seed: int,
) -> dict[LayerName, tuple[list[str], Builder]]:
    """Each layer's own cells, and how to build it."""
    sources: dict[LayerName, tuple[list[str], Builder]] = {}
    if alleles := sample.alleles:
        sources["snv"] = alleles.cells, partial(sightings, alleles)
    if (expression := sample.expression) and depths:
        windows = partial(expression_windows, expression, totals=depths[0], min_mean=min_mean)
        sources["cnv"] = expression.cells, partial(_window_layer, windows)
    if profiles := sample.profiles:
        sources["cnv"] = (
            profiles.cells,
            partial(_ready_layer, partial(profile_coordinates, profiles)),
        )
    if dna:
        sources["dna"] = dna.bins.cells, partial(_window_layer, partial(_dna_windows, dna))
    for name, ready in sample.distances.items():
        coordinates = partial(distance_coordinates, ready.values, rng=np.random.default_rng(seed))
        sources[name] = ready.cells, partial(_ready_layer, coordinates)
    return sources


def _warn_of_blind_layers(layers: dict[LayerName, Layer], journal: Journal) -> None:
    for name, layer in layers.items():
        if isinstance(layer, BinomialLayer) and layer.shown.shape[1] < 2:
            journal.warn(
                "few_features",
                "Fewer than two variants show each allele in two or more cells, so the snv layer "
                "can tell no clones apart. This method works from the reads, not from `genotype`.",
            )
        if (
            isinstance(layer, GaussianLayer)
            and layer.windows
            and layer.values.shape[1] < WINDOWS / 3
        ):
            journal.warn(
                "few_features",
                f"The {name} layer has too few usable genes or bins to show any but the largest "
                "events, so clones may be missed. Give the whole genome, unfiltered.",
            )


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
        counts, exposure = (window_sums(x, starts) for x in fits.expected.reads(rows[start:stop]))
        ratio = np.divide(counts, exposure, out=np.ones_like(counts), where=exposure > 0)
        return np.asarray(2 * np.sqrt(np.minimum(ratio, _HIGHEST_RATIO)))

    values = np.vstack(in_blocks(roots, len(rows), 128))
    level = values.mean(axis=0)
    return values - level, Windows(boundaries, np.maximum(level / 2, 0.1), _DNA_CEILING)


def _window_layer(measure: Callable[[Ints], tuple[Floats, Windows]], rows: Ints) -> GaussianLayer:
    """Remove each cell's overall level, and measure its noise between neighbouring windows."""
    values, windows = measure(rows[rows >= 0])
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


def _ready_layer(measure: Callable[[Ints], Floats], rows: Ints) -> GaussianLayer:
    values = measure(rows[rows >= 0])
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
