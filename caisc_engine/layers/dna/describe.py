"""Assess DNA, which counts whole copies and so needs no normal cells."""

from functools import partial

import numpy as np

from caisc_engine.clustering.assignment import Assignment
from caisc_engine.copy_number import calls
from caisc_engine.copy_number.cell_copies import MASKED, CellCopies
from caisc_engine.copy_number.contrast import Contrast, cell_windows
from caisc_engine.copy_number.karyotypes import absolute_karyotypes
from caisc_engine.copy_number.profile import CopyNumber
from caisc_engine.copy_number.stretches import tree_changes
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.genome.windows import Windows
from caisc_engine.layers.base import Job
from caisc_engine.layers.dna.fits import CellFits
from caisc_engine.layers.dna.neutral import Copies, normal_copies
from caisc_engine.layers.dna.quality import wave_dispersion

# Shares of the autosomes. Normal cells show a few small calls; the smallest chromosome is 1.3%.
_DIPLOID_BURDEN, _ANEUPLOID_BURDEN = 0.01, 0.025
_POOL_DRIFT = 0.025
_FEWEST_COPIES = 0.25


def assess(
    fits: CellFits, copy_number: CellCopies, job: Job, assignment: Assignment
) -> CopyNumber | None:
    """None if no cell or no autosomal bin is usable."""
    k = assignment.k
    rows, autosomes = fits.usable_rows(), fits.usable_bins() & fits.bins.loci.autosomal()
    if not len(rows) or not autosomes.any():
        return None
    cells = fits.bins.rows[rows]
    clone, call = assignment.clone[cells], _calls(fits, copy_number, rows, autosomes)
    normal = normal_copies(fits, copy_number, rows, call)
    bins = normal > 0
    layout = cell_windows(fits.bins.loci.take(bins), np.ones(bins.sum()), 1)

    pools = [
        _pool(fits, copy_number, rows[clone == each], call[clone == each])
        for each in range(1, k + 1)
    ]
    counts, exposure = np.stack(pools, axis=1)[:, :, bins]
    copies = Copies.of(counts, exposure, layout.features, normal[bins])
    exposure *= copies.neutral / 2
    noise = wave_dispersion(counts, exposure), np.full(k, _POOL_DRIFT)
    karyotypes = absolute_karyotypes(layout, Contrast(counts, exposure, *noise), copies.neutral)

    # A cell in no clone, and a stray normal one, are measured against normal cells.
    neutral = np.vstack([copies.normal, copies.neutral]).astype(np.int16)
    against = np.zeros(len(copy_number.copies), int)
    against[rows] = np.where(call == calls.DIPLOID, 0, clone)
    blocks = fits.expected.in_blocks(
        lambda some: _cells(copy_number.copies[some][:, bins], neutral[against[some]], layout), rows
    )
    log2_ratio, burden = (np.concatenate(each) for each in zip(*blocks, strict=True))
    changes = partial(tree_changes, karyotypes, (copies.normal, copies.neutral), job.sample.genome)
    profiles = karyotypes.profiles("absolute", copies.neutral)
    return CopyNumber(layout, cells, log2_ratio, call, burden, profiles, changes)


def _calls(fits: CellFits, copy_number: CellCopies, rows: Ints, autosomes: Bools) -> Ints:
    blocks = fits.expected.in_blocks(
        lambda some: _share_changed(np.where(autosomes, copy_number.copies[some], MASKED), 2), rows
    )
    share = np.concatenate(blocks)
    extremes = [share >= _ANEUPLOID_BURDEN, share <= _DIPLOID_BURDEN]
    return np.select(extremes, [calls.ANEUPLOID, calls.DIPLOID], calls.UNCERTAIN)


def _share_changed(copies: Ints, neutral: Ints | int) -> Floats:
    seen = copies != MASKED
    return np.count_nonzero(seen & (copies != neutral), axis=1) / np.maximum(seen.sum(axis=1), 1)


def _cells(copies: Ints, neutral: Ints, layout: Windows) -> tuple[Floats, Floats]:
    """From (cells, bins): their (cells, windows) log2 of copies over 2, and their burden."""
    seen = copies != MASKED
    total, count = (layout.means(each.astype(np.float32)) for each in (copies * seen, seen))
    mean = np.divide(total, count, out=np.full(total.shape, 2.0), where=count > 0)
    log2_ratio = np.log2(np.maximum(mean, _FEWEST_COPIES) / 2).astype(np.float32)
    return log2_ratio, _share_changed(copies, neutral)


def _pool(fits: CellFits, copy_number: CellCopies, rows: Ints, call: Ints) -> Floats:
    """(2, bins) a clone's reads, and those expected of two copies. Stray normal cells stay out."""
    if 3 * np.count_nonzero(call != calls.DIPLOID) > len(rows):
        rows = rows[call != calls.DIPLOID]
    totals = fits.expected.totals(rows)
    if len(rows):
        totals[1] *= 2 / np.quantile(copy_number.ploidy[rows], 0.5, method="lower")
    return totals
