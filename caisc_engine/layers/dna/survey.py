"""What must be known before any cell is segmented: biases, noise, and which cells are usable."""

from dataclasses import dataclass, replace

import numpy as np

from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.journal import Journal
from caisc_engine.core.sample import BinCounts
from caisc_engine.genome.windows import Windows
from caisc_engine.layers.dna.bias import gc_waves, shared_bias
from caisc_engine.layers.dna.exposure import (
    Exposure,
    gc_basis,
    gc_step,
    mean_ratio,
    term_products,
)
from caisc_engine.layers.dna.quality import long_dispersion, low_quality, wave_dispersion
from caisc_engine.layers.dna.weights import bin_weights, near_centromere
from caisc_engine.model import Genome

_GC_WINDOWS = 150
_FEWEST_BINS_PER_GC_WINDOW = 10
_GC_STEPS = 3
# The drift of levels once GC is corrected.
_DRIFT = 0.025
# A cell's unevenness is how far from its mean this share of its windows reach.
_MOST_WINDOWS = 0.97


@dataclass(frozen=True)
class Survey:
    """The fields are those of `CellFits`."""

    expected: Exposure
    low_quality: dict[int, str]
    is_reference: Bools
    dispersion: Floats
    """(cells,) for a usable cell, only that at long range."""
    drift: float


def survey(bins: BinCounts, is_reference: Bools, genome: Genome | None, journal: Journal) -> Survey:
    expected, dispersion, unevenness, unusable = _first_look(bins, journal)
    usable = np.ones(len(bins.cells), bool)
    usable[list(unusable)] = False
    rows, is_reference = np.flatnonzero(usable), is_reference & usable
    waves, suspect = gc_waves(expected, rows), near_centromere(bins.loci, genome)
    bias = shared_bias(expected, usable, is_reference, unevenness, waves, suspect)
    expected = replace(expected, weight=(expected.weight * bias).astype(np.float32))
    # References take out the usual GC bias, and leave only each cell's difference from it.
    drift = float(np.hypot(_DRIFT, waves / 2 if is_reference.any() else waves))
    dispersion[rows] = long_dispersion(expected, rows, drift)
    return Survey(expected, unusable, is_reference, dispersion, drift)


def _first_look(
    bins: BinCounts, journal: Journal
) -> tuple[Exposure, Floats, Floats, dict[int, str]]:
    """Exposure, each cell's dispersion and unevenness, and which cells are unusable.

    Copy number is taken as constant in short windows, so that it is not mistaken for GC bias.
    """
    cells, size = bins.counts.shape
    weight = bin_weights(bins, journal)
    basis = gc_basis(bins.gc, weight > 0)
    curve, depth = np.zeros((cells, len(basis)), np.float32), np.ones(cells, np.float32)
    expected = Exposure(bins, weight, basis, curve, depth)
    windows = Windows.of(
        expected.bins.loci, min(_GC_WINDOWS, size // _FEWEST_BINS_PER_GC_WINDOW + 1)
    )
    local_basis = _centre_in_windows(basis, weight, windows)
    products = term_products(local_basis)

    def look(rows: Ints) -> Floats:
        for _ in range(_GC_STEPS if len(basis) else 0):
            counts, exposure = expected.reads(rows)
            y, e = (windows.sums(each) for each in (counts, exposure))
            mean = mean_ratio(y, e)[:, None]
            ratio = windows.expand(y / np.maximum(e * mean, 1e-20))
            curve[rows] += gc_step(counts, exposure * mean, ratio, local_basis, products)
        return _describe(expected, rows, windows)

    reads, seen, dispersion, empty, unevenness = np.hstack(
        expected.in_blocks(look, np.arange(cells))
    )
    unusable = low_quality(reads, seen, dispersion, empty)
    return expected, dispersion, unevenness, unusable


def _centre_in_windows(basis: Floats, weight: Floats, windows: Windows) -> Floats:
    totals = np.maximum(windows.sums(weight), 1e-20)
    return basis - windows.expand(windows.sums(basis * weight) / totals)


def _describe(expected: Exposure, rows: Ints, windows: Windows) -> Floats:
    """Set these cells' depth. Give (5, rows): reads, bins, dispersion, empty share, unevenness."""
    counts, exposure = expected.reads(rows)
    core = windows.sums(expected.core) > 0
    y, e = (windows.sums(each)[:, core] for each in (counts, exposure))
    mean = mean_ratio(y, e)[:, None]
    expected.depth[rows] *= mean[:, 0]
    dispersion = wave_dispersion(counts, exposure * mean)
    y, e = y + 1e-9, e * mean + 1e-9
    beyond_noise = np.abs(y - e) > 3 * np.sqrt(dispersion[:, None] * e)
    unevenness = np.quantile(np.abs(y / e - 1) * beyond_noise, _MOST_WINDOWS, axis=1)
    totals = [counts.sum(axis=1, dtype=float), np.count_nonzero(exposure, axis=1)]
    return np.stack([*totals, dispersion, (y < 0.1 * e).mean(axis=1), unevenness])
