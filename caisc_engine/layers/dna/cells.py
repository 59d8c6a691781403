"""Fit each cell alone, by Poisson total variation."""

from dataclasses import replace

import numpy as np

from caisc_engine.copy_number import admm, poisson_tv
from caisc_engine.copy_number.segments import Segments, noise_penalty, refine, steps
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.journal import Journal
from caisc_engine.core.sample import BinCounts
from caisc_engine.layers.dna.exposure import Exposure, gc_step, mean_ratio, term_products
from caisc_engine.layers.dna.fits import CellFits
from caisc_engine.layers.dna.quality import wave_dispersion
from caisc_engine.layers.dna.survey import survey
from caisc_engine.model import Genome
from caisc_engine.params import Params

# The long-range dispersion is rough, so it counts only where it is this many times larger.
_CLEARLY_LARGER = 1.6


def fit_cells(
    bins: BinCounts, is_reference: Bools, genome: Genome | None, params: Params, journal: Journal
) -> CellFits:
    """Fit every cell. `is_reference` is (cells,), true for the named normal cells."""
    cells, size = bins.counts.shape
    known, packed = survey(bins, is_reference, genome, journal), (cells, -(-size // 8))
    fits = CellFits(
        bins,
        ratio=np.full((cells, size), np.nan, np.float32),
        starts=np.zeros(packed, np.uint8),
        candidates=np.zeros(packed, np.uint8),
        converged=np.ones(cells, bool),
        **vars(known),
    )
    products = term_products(fits.expected.basis)
    fits.expected.in_blocks(
        lambda rows: _fit_block(fits, rows, products, params), fits.usable_rows()
    )
    _warn(fits, journal)
    return fits


def _fit_block(fits: CellFits, rows: Ints, products: Floats, params: Params) -> None:
    """Fill in these rows: fit, fit again with the adapted penalty, and keep the strong steps."""
    expected, boundaries = fits.expected, fits.expected.boundaries
    counts, exposure = (each.astype(float) for each in expected.reads(rows))
    short_range, long_range = wave_dispersion(counts, exposure), fits.dispersion[rows]
    dispersion = np.where(long_range > _CLEARLY_LARGER * short_range, long_range, short_range)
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
    mean = mean_ratio(ratio * core, core).astype(np.float32)
    expected.depth[rows] *= mean
    ratio /= mean[:, None]
    np.copyto(ratio, np.nan, where=exposure == 0)
    return ratio


def _solve(
    fits: CellFits, rows: Ints, counts: Floats, exposure: Floats, penalty: Floats, params: Params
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
