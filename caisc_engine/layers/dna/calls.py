"""Ploidy and whole copy numbers for every cell, with strength shared among cells that are alike."""

from dataclasses import dataclass

import numpy as np

from caisc_engine.copy_number.cell_copies import MASKED, CellCopies
from caisc_engine.copy_number.segments import Segments
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.journal import Journal
from caisc_engine.genome.windows import Windows
from caisc_engine.layers.dna import figures, ploidy, pools, states
from caisc_engine.layers.dna.fits import CellFits
from caisc_engine.params import Params


@dataclass(frozen=True)
class _Prior:
    """A pool's profile in copies, for its cells to be decoded against."""

    start: Ints
    """(segments,) first bins."""
    level: Floats
    error: Floats
    ploidy: float


def call_copy_number(
    fits: CellFits,
    clone: Ints,
    params: Params,
    journal: Journal,
) -> CellCopies:
    """Call every usable cell. `clone` is (cells,), and 0 for a cell that is in none."""
    cells = len(fits.ratio)
    copies = np.full(fits.ratio.shape, MASKED, np.int16)
    table = figures.empty_table(cells)
    priors, choice = _pool_and_scale(fits, clone, params.seed)
    table["runner_up_ploidy"], table["ploidy_margin"] = choice[1:]

    def call(rows: Ints) -> None:
        reads = fits.expected.reads(rows)
        segments, numbers, scale = _call_block(
            fits, rows, reads, [priors[r] for r in rows], choice[0, rows]
        )
        table["breakpoints"][rows] = figures.breakpoints(segments, numbers, fits.bins.loci.chrom)
        called = segments.expand(numbers)
        np.copyto(called, MASKED, where=reads[1] == 0)
        copies[rows] = called
        for name, values in figures.of_calls(fits, rows, reads, called, scale).items():
            table[name][rows] = values

    fits.expected.in_blocks(call, fits.usable_rows())
    return figures.assemble(fits, copies, table, clone, params, journal)


def _pool_and_scale(fits: CellFits, clone: Ints, seed: int) -> tuple[dict[int, _Prior], Floats]:
    """Each usable row's prior, and (3, cells) as `ploidy.choose` gives it."""
    usable, expected = fits.usable_rows(), fits.expected
    choice = np.full((3, len(clone)), np.nan)
    if not len(usable):
        return {}, choice
    measured = np.where(fits.is_reference, 2.0, np.nan)
    if fits.bins.ploidy is not None:
        measured = np.where(np.isnan(fits.bins.ploidy), measured, fits.bins.ploidy)
    windows = Windows.of(expected.bins.loci, pools.WINDOWS)
    blocks = expected.in_blocks(lambda rows: _own_evidence(fits, rows, windows), usable)
    ratio, variance, own = (np.vstack(parts) for parts in zip(*blocks, strict=True))
    chains = expected.boundaries[:-1]
    alone = _Prior(chains, np.ones(len(chains)), np.full(len(chains), np.inf), np.nan)
    priors = {}
    for rows in pools.find_pools(ratio, variance, usable, clone[usable], seed):
        profile = pools.pooled_profile(fits, rows) if len(rows) > 1 else None
        shared = None if profile is None else _pool_likelihood(fits, profile)
        scores = ploidy.posterior(own[np.searchsorted(usable, rows)], shared)
        choice[:, rows] = ploidy.choose(scores, measured[rows])
        prior = alone if profile is None else _prior(profile, np.median(choice[0, rows]))
        priors.update(dict.fromkeys(rows.tolist(), prior))
    return priors, choice


def _own_evidence(fits: CellFits, rows: Ints, windows: Windows) -> tuple[Floats, Floats, Floats]:
    """(rows, windows) ratios and their variance at a ratio of 1; (rows, grid) ploidy scores."""
    counts, exposure = fits.expected.reads(rows)
    dispersion = fits.dispersion[rows]
    segments = Segments.from_starts(fits.unpack(fits.starts[rows]), counts, exposure)
    level = segments.level
    variance = pools.level_variance(level, segments.exposure, dispersion[segments.row], fits.drift)
    scores = ploidy.log_likelihoods(level, variance, _share(fits, segments), segments.row_offsets())
    y, e = (windows.sums(each) + 1e-6 for each in (counts, exposure))
    noise = pools.level_variance(np.ones(1), e, dispersion[:, None], fits.drift)
    return y / e, noise.astype(np.float32), scores


def _pool_likelihood(fits: CellFits, profile: pools.Profile) -> Floats:
    """(grid,) Where cells differ their mean is no whole number, so it says little of ploidy."""
    segments, variance = profile.segments, profile.error**2 + profile.spread**2
    share = _share(fits, segments)
    return ploidy.log_likelihoods(segments.level, variance, share, segments.row_offsets())[0]


def _share(fits: CellFits, segments: Segments) -> Floats:
    """(segments,) each one's part of the usable bins."""
    before = np.append(0, np.cumsum(fits.usable_bins()))
    return (before[segments.stop] - before[segments.start]) / before[-1]


def _prior(profile: pools.Profile, typical_ploidy: float) -> _Prior:
    """The profile, with its scale refitted to the segments that are nearly whole numbers."""
    segments, level = profile.segments, np.nan_to_num(profile.segments.level)
    whole = np.round(level * typical_ploidy)
    weight = (np.abs(level * typical_ploidy - whole) < 0.25) * segments.exposure / (1 + level**2)
    scale = (weight @ whole + typical_ploidy) / (weight @ level + 1)
    return _Prior(segments.start, level, profile.error, scale)


def _call_block(
    fits: CellFits, rows: Ints, reads: tuple[Floats, Floats], priors: list[_Prior], scale: Floats
) -> tuple[Segments, Ints, Floats]:
    """Segments, their copy numbers, and (rows,) the copies that a ratio of 1 stands for."""
    boundaries, dispersion = fits.expected.boundaries, fits.dispersion[rows]
    reads = (reads[0].astype(float), reads[1].astype(float))
    starts = fits.unpack(fits.candidates[rows])
    pooled = np.concatenate([i * starts.shape[1] + prior.start for i, prior in enumerate(priors)])
    starts.ravel()[pooled] = True
    intervals = Segments.from_starts(starts, *reads)
    segment = np.searchsorted(pooled, intervals.edges[:-1], side="right") - 1
    expected_copies = _expected_copies(priors, scale)
    alone = np.isnan([prior.ploidy for prior in priors])
    own_steps = np.bitwise_count(fits.starts[rows]).sum(axis=1, dtype=int) - (len(boundaries) - 1)
    template = states.Template(
        expected_copies[segment], pooled[segment] == intervals.edges[:-1], own_steps * alone
    )
    copies, scale = states.decode(intervals, template, boundaries, scale, dispersion, fits.drift)
    segments, copies = states.final_segments(
        intervals, copies, template.opens, boundaries, reads, scale, dispersion
    )
    return segments, copies, scale


def _expected_copies(priors: list[_Prior], cell_ploidy: Floats) -> Floats:
    """Each cell's pool's copies in turn, moved to whole numbers as far as their error allows."""
    pool_ploidy = np.array([prior.ploidy for prior in priors])
    alike = np.abs(np.log(cell_ploidy / pool_ploidy)) < ploidy.SAME_PLOIDY
    scale = np.repeat(np.where(alike, pool_ploidy, cell_ploidy), [len(p.start) for p in priors])
    copies = scale * np.concatenate([prior.level for prior in priors])
    slack = 2 * scale * np.concatenate([prior.error for prior in priors])
    fraction = copies - np.round(copies)
    return copies - np.clip(fraction, -slack, slack)
