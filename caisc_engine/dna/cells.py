"""Fit each cell alone: its biases, its noise, and its segments by Poisson total variation."""

from dataclasses import replace

import numpy as np

from caisc_engine.arrays import Bools, Floats, Ints
from caisc_engine.dna.bias import bin_weights, gc_waves, shared_bias
from caisc_engine.dna.exposure import Exposure, gc_basis, gc_step, term_products
from caisc_engine.dna.fits import CellFits
from caisc_engine.dna.quality import low_quality, wave_dispersion
from caisc_engine.journal import Journal
from caisc_engine.params.dna import DnaParams
from caisc_engine.sample import BinCounts
from caisc_engine.segmentation import admm, poisson_tv
from caisc_engine.segmentation.segments import Segments, noise_penalty, refine, steps

_GC_WINDOWS = 150
_FEWEST_BINS_PER_GC_WINDOW = 10
_GC_STEPS = 3
# The drift of levels once GC is corrected.
_DRIFT = 0.025
# A cell's unevenness is how far from its mean this share of its windows reach.
_MOST_WINDOWS = 0.97


def fit_cells(
    bins: BinCounts, is_reference: Bools, params: DnaParams, journal: Journal
) -> CellFits:
    """Fit every cell. `is_reference` is (cells,), true for the named normal cells."""
    cells, size = bins.counts.shape
    expected, dispersion, unevenness, unusable = _survey(bins, journal)
    usable = np.ones(cells, bool)
    usable[list(unusable)] = False
    waves = gc_waves(expected, np.flatnonzero(usable))
    is_reference = is_reference & usable
    bias = shared_bias(expected, usable, is_reference, unevenness, waves)
    expected = replace(expected, weight=(expected.weight * bias).astype(np.float32))
    fits = CellFits(
        bins,
        ratio=np.full((cells, size), np.nan, np.float32),
        dispersion=dispersion,
        low_quality=unusable,
        drift=float(np.hypot(_DRIFT, waves / 2 if is_reference.any() else waves)),
        expected=expected,
        starts=np.zeros((cells, -(-size // 8)), np.uint8),
        candidates=np.zeros((cells, -(-size // 8)), np.uint8),
        converged=np.ones(cells, bool),
        is_reference=is_reference,
    )
    products = term_products(expected.basis)
    expected.in_blocks(lambda rows: _fit_block(fits, rows, products, params), fits.usable_rows())
    _warn(fits, journal)
    return fits


def _survey(bins: BinCounts, journal: Journal) -> tuple[Exposure, Floats, Floats, dict[int, str]]:
    """A first look: exposure, each cell's dispersion and unevenness, and which cells are unusable.

    Copy number is taken as constant in short windows, so that it is not mistaken for GC bias.
    """
    cells, size = bins.counts.shape
    weight = bin_weights(bins, journal)
    basis = gc_basis(bins.gc, weight > 0)
    curve, depth = np.zeros((cells, len(basis)), np.float32), np.ones(cells, np.float32)
    expected = Exposure(bins, weight, basis, curve, depth)
    windows = expected.windows(min(_GC_WINDOWS, size // _FEWEST_BINS_PER_GC_WINDOW + 1))
    lengths = np.diff(windows, append=size)
    local_basis = _centre_in_windows(basis, weight, windows, lengths)
    products = term_products(local_basis)

    def survey(rows: Ints) -> Floats:
        for _ in range(_GC_STEPS if len(basis) else 0):
            counts, exposure = expected.reads(rows)
            y, e = (np.add.reduceat(each, windows, axis=1) for each in (counts, exposure))
            mean = _mean_ratio(y, e)[:, None]
            ratio = np.repeat(y / np.maximum(e * mean, 1e-20), lengths, axis=1)
            curve[rows] += gc_step(counts, exposure * mean, ratio, local_basis, products)
        return _describe(expected, rows, windows)

    reads, seen, dispersion, empty, unevenness = np.hstack(
        expected.in_blocks(survey, np.arange(cells))
    )
    unusable = low_quality(reads, seen, dispersion, empty)
    return expected, dispersion, unevenness, unusable


def _centre_in_windows(basis: Floats, weight: Floats, windows: Ints, lengths: Ints) -> Floats:
    totals = np.maximum(np.add.reduceat(weight, windows), 1e-20)
    return basis - np.repeat(np.add.reduceat(basis * weight, windows, axis=1) / totals, lengths, 1)


def _mean_ratio(counts: Floats, exposure: Floats | Bools) -> Floats:
    """(rows,) kept above 0, so that an empty cell keeps its exposure."""
    return np.maximum(counts.sum(axis=1), 1e-3) / np.maximum(exposure.sum(axis=1), 1e-3)


def _describe(expected: Exposure, rows: Ints, windows: Ints) -> Floats:
    """Set these cells' depth. Give (5, rows): reads, bins, dispersion, empty share, unevenness."""
    counts, exposure = expected.reads(rows)
    core = np.logical_or.reduceat(expected.core, windows)
    y, e = (np.add.reduceat(each, windows, axis=1)[:, core] for each in (counts, exposure))
    mean = _mean_ratio(y, e)[:, None]
    expected.depth[rows] *= mean[:, 0]
    dispersion = wave_dispersion(counts, exposure * mean)
    y, e = y + 1e-9, e * mean + 1e-9
    beyond_noise = np.abs(y - e) > 3 * np.sqrt(dispersion[:, None] * e)
    unevenness = np.quantile(np.abs(y / e - 1) * beyond_noise, _MOST_WINDOWS, axis=1)
    totals = [counts.sum(axis=1, dtype=float), np.count_nonzero(exposure, axis=1)]
    return np.stack([*totals, dispersion, (y < 0.1 * e).mean(axis=1), unevenness])


def _fit_block(fits: CellFits, rows: Ints, products: Floats, params: DnaParams) -> None:
    """Fill in these rows: fit, fit again with the adapted penalty, and keep the strong steps."""
    expected, boundaries = fits.expected, fits.expected.boundaries
    counts, exposure = (each.astype(float) for each in expected.reads(rows))
    dispersion = wave_dispersion(counts, exposure)
    penalty = params.tv_scale * noise_penalty(exposure, dispersion)
    solution = _solve(fits, rows, counts, exposure, penalty, params)
    if params.tv_shape:
        penalty = poisson_tv.adapt_penalty(penalty, solution, params.tv_shape)
        solution = _solve(fits, rows, counts, exposure, penalty, params)
    candidates = steps(solution, boundaries)
    segments = Segments.from_starts(candidates, counts, exposure)
    segments = refine(segments, counts, exposure, boundaries, dispersion, fits.drift)
    starts = segments.starts()
    fits.starts[rows] = np.packbits(starts, axis=1)
    fits.candidates[rows] = np.packbits(candidates | starts, axis=1)
    fits.dispersion[rows] = dispersion
    fits.ratio[rows] = _refit(expected, rows, segments, products)


def _refit(expected: Exposure, rows: Ints, segments: Segments, products: Floats) -> Floats:
    """(rows, bins) ratios with a mean of 1, after fitting GC again within the segments."""
    counts, exposure = expected.reads(rows)
    if len(expected.basis):
        ratio = segments.expand(np.nan_to_num(segments.level).astype(np.float32))
        expected.curve[rows] += gc_step(counts, exposure, ratio, expected.basis, products)
        exposure = expected.reads(rows)[1]
        segments = replace(
            segments, exposure=np.add.reduceat(exposure.ravel(), segments.edges[:-1])
        )
    ratio = segments.expand(np.nan_to_num(segments.level).astype(np.float32))
    core = expected.core & (exposure > 0)
    mean = _mean_ratio(ratio * core, core).astype(np.float32)
    expected.depth[rows] *= mean
    ratio /= mean[:, None]
    np.copyto(ratio, np.nan, where=exposure == 0)
    return ratio


def _solve(
    fits: CellFits, rows: Ints, counts: Floats, exposure: Floats, penalty: Floats, params: DnaParams
) -> Floats:
    problem = (counts, exposure, fits.expected.boundaries, penalty, params.tv_sparsity)
    if params.solver == "exact":
        return poisson_tv.solve(*problem)
    solution, fits.converged[rows] = admm.solve(*problem, most_iterations=admm.MOST_ITERATIONS)
    return solution


def _warn(fits: CellFits, journal: Journal) -> None:
    if fits.bins.gc is None:
        journal.warn(
            "no_gc",
            "No `gc` was given, so each cell's own GC bias stays in its counts. That hides small "
            "events, and can make false ones where GC is extreme, such as on chr19 and chr22.",
        )
    if np.nansum(fits.bins.counts[:, :: fits.ratio.shape[1] // 10 + 1] % 1):
        journal.warn(
            "fractional_counts",
            "`bins` holds fractions. They are taken as reads, which is safe only if they are on "
            "the scale of reads. Give raw counts rather than normalised ratios or copy numbers.",
        )
    if not fits.converged.all():
        journal.warn(
            "not_converged",
            f"ADMM stopped at {admm.MOST_ITERATIONS:,} iterations in {(~fits.converged).sum():,} "
            "cells. The `exact` solver always reaches the optimum.",
        )
