"""Assess DNA, which measures copy number against two copies and so needs no normal cells."""

import numpy as np

from caisc_engine.arrays import Bools, Floats, Ints
from caisc_engine.clones import calls
from caisc_engine.clones.assessment import Assessment
from caisc_engine.clones.karyotypes import absolute_karyotypes
from caisc_engine.clones.track import Contrast, Layout
from caisc_engine.clustering.outcome import Clustering
from caisc_engine.dna.fits import MASKED, CopyNumber
from caisc_engine.dna.quality import wave_dispersion
from caisc_engine.sample import Sample

# Shares of the autosomes. Normal cells show a few small calls; the smallest chromosome is 1.3%.
_DIPLOID_BURDEN, _ANEUPLOID_BURDEN = 0.01, 0.025
_POOL_DRIFT = 0.025
_FEWEST_COPIES = 0.25


def assess(copy_number: CopyNumber, sample: Sample, clustering: Clustering) -> Assessment | None:
    """None if no cell or no autosomal bin is usable."""
    fits = copy_number.fits
    rows, bins = fits.usable_rows(), fits.usable_bins() & fits.bins.loci.autosomal()
    if not len(rows) or not bins.any():
        return None
    layout = Layout.of(fits.bins.loci.take(bins), np.ones(bins.sum()), 1)
    cells = sample.index(fits.bins.cells)[rows]
    clone, k = clustering.clone[cells], clustering.k

    blocks = fits.expected.in_blocks(lambda some: _cells(copy_number, some, bins, layout), rows)
    log2_ratio, burden = (np.concatenate(each) for each in zip(*blocks, strict=True))
    extremes = [burden >= _ANEUPLOID_BURDEN, burden <= _DIPLOID_BURDEN]
    call = np.select(extremes, [calls.ANEUPLOID, calls.DIPLOID], calls.UNCERTAIN)

    pools = [
        _pool(copy_number, rows[clone == each], call[clone == each]) for each in range(1, k + 1)
    ]
    counts, exposure = np.stack(pools, axis=1)[:, :, bins]
    contrast = Contrast(
        counts, exposure, wave_dispersion(counts, exposure), np.full(k, _POOL_DRIFT)
    )
    karyotypes = absolute_karyotypes(layout, contrast)
    return Assessment(cells, call, log2_ratio, burden, karyotypes, "absolute", whole_copies=True)


def _cells(
    copy_number: CopyNumber, rows: Ints, bins: Bools, layout: Layout
) -> tuple[Floats, Floats]:
    """These cells' (rows, windows) log2 of copies over 2, and their burden."""
    copies = copy_number.copies[rows][:, bins]
    seen = copies != MASKED
    burden = np.count_nonzero(seen & (copies != 2), axis=1) / np.maximum(seen.sum(axis=1), 1)
    total, count = (layout.window_means(each.astype(np.float32)) for each in (copies * seen, seen))
    mean = np.divide(total, count, out=np.full(total.shape, 2.0), where=count > 0)
    return np.log2(np.maximum(mean, _FEWEST_COPIES) / 2).astype(np.float32), burden


def _pool(copy_number: CopyNumber, rows: Ints, call: Ints) -> Floats:
    """(2, bins) a clone's reads, and those expected of two copies. Stray normal cells stay out."""
    if 3 * np.count_nonzero(call != calls.DIPLOID) > len(rows):
        rows = rows[call != calls.DIPLOID]
    totals = copy_number.fits.expected.totals(rows)
    if len(rows):
        totals[1] *= 2 / np.quantile(copy_number.ploidy[rows], 0.5, method="lower")
    return totals
