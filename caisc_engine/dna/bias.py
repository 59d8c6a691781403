"""The weight of each bin: its width and mappability, and the bias that all cells share."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from caisc_engine.arrays import Bools, Floats, Ints
from caisc_engine.dna.exposure import Exposure
from caisc_engine.dna.quality import wave_dispersion
from caisc_engine.errors import InputError
from caisc_engine.journal import Journal
from caisc_engine.loci import MITOCHONDRION, SEX_CHROMOSOMES, Loci
from caisc_engine.sample import BinCounts
from caisc_engine.segmentation.segments import segment

_LOWEST_MAPPABILITY = 0.1
# A bin with less than this share of the usual reads, in all cells together, is empty.
_EMPTY = 0.05
# Below this many reads in the usual bin, one may be empty by chance.
_READS_TO_TELL_EMPTY = 10
# A bin whose bias is beyond this factor, either way, cannot be trusted after correction.
_WILDEST_BIAS = 4.0
# One copy changes a diploid level by far more than this, in log units.
_WAVE = 0.15
_SPIKE_WINDOW = 11


def bin_weights(bins: BinCounts, journal: Journal) -> Floats:
    """(bins,) float32 relative reads expected from width and mappability; 0 for a masked bin."""
    loci, mean_reads = bins.loci, _mean_reads(bins.counts)
    nuclear = np.array([name != MITOCHONDRION for name in loci.chromosomes])[loci.chrom]
    usable = nuclear & np.isfinite(mean_reads)
    if bins.gc is not None:
        usable &= bins.gc > 0
    if bins.mappability is not None:
        usable &= bins.mappability >= _LOWEST_MAPPABILITY
    if not (mean_reads[usable] > 0).any():
        raise InputError(
            "no_usable_bins",
            "No bin has reads as well as usable GC and mappability. Check that the counts are "
            "not all 0 or NA, and that `gc` describes the same bins.",
            input="bins",
        )
    weight = np.where(usable, _best_weight(bins, mean_reads, usable), 0)
    if bins.mappability is None:
        weight[_gaps(mean_reads * len(bins.cells), weight, journal)] = 0
    return (weight / weight[weight > 0].mean()).astype(np.float32)


def shared_bias(exposure: Exposure, usable: Bools, reference: Bools, flat: Bools) -> Floats:
    """(bins,) the factor by which all cells' reads miss their exposure; 0 to mask a bin.

    The masks are (cells,). `reference` cells are normal on the user's word, so all that they show
    is bias. `flat` cells only look normal: what they show is bias if it is too small to be a
    copy, or if it is a spike that the other cells have too. What remains is bias only if it is
    too fine to make a segment.
    """
    normal = usable & (reference if (usable & reference).any() else flat)
    normals, others = (_halves(exposure, cells) for cells in (normal, usable & ~normal))
    loci, bias = exposure.bins.loci, np.ones(len(exposure.weight))
    if normal.any():
        level, bias = _decompose(normals, exposure.boundaries)
        level = _over_normal_copies(level, loci)
        if (normal & reference).any():
            bias *= level
        else:
            bias *= np.where(np.abs(np.log(level + 1e-9)) < _WAVE, level, 1)
            bias *= _common_spikes(normals, others, bias)
    everyone = normals + others
    everyone[:, 1] *= bias
    bias *= _decompose(everyone, exposure.boundaries)[1]
    return np.where((bias > 1 / _WILDEST_BIAS) & (bias < _WILDEST_BIAS), bias, 0)


def _mean_reads(counts: Floats) -> Floats:
    """(bins,) the mean over the cells that have a count; NaN if none has."""
    mean = counts.mean(axis=0, dtype=np.float64)
    holed = np.flatnonzero(np.isnan(mean))
    for columns in np.array_split(holed, len(holed) // 256 + 1):
        mean[columns] = np.ma.masked_invalid(counts[:, columns]).mean(axis=0).filled(np.nan)
    return mean


def _best_weight(bins: BinCounts, mean_reads: Floats, usable: Bools) -> Floats:
    """Width times mappability, unless the reads are clearly smoother without one of them.

    Variable bins, such as Ginkgo's, are drawn to get equal reads whatever their width.
    """
    width = (bins.loci.end - bins.loci.start + 1).astype(float)
    even = np.ones(len(width))
    mappability = even if bins.mappability is None else bins.mappability
    seen = usable & (mean_reads > 0)
    weights = [width * mappability, width, mappability, even]
    roughness = [np.abs(np.diff(np.log(mean_reads[seen] / each[seen]))).sum() for each in weights]
    best = int(np.argmin(roughness))
    return weights[best if roughness[best] < 0.98 * roughness[0] else 0]


def _gaps(reads: Floats, weight: Floats, journal: Journal) -> Bools:
    """Bins that are empty in every cell. Without mappability they may be gaps, not deletions."""
    usable = weight > 0
    expected = weight * np.median(reads[usable] / weight[usable])
    gaps = (expected >= _READS_TO_TELL_EMPTY) & (reads < _EMPTY * expected)
    if gaps.any():
        journal.warn(
            "empty_bins",
            f"{gaps.sum():,} bins have almost no reads in any cell, and are masked as gaps in the "
            "assembly. Give mappability in `gc` to tell gaps from deletions that all cells share.",
        )
    return gaps


def _halves(exposure: Exposure, cells: Bools) -> Floats:
    """(2, 2, bins) the counts and exposure of alternate cells."""
    rows = np.flatnonzero(cells)
    return np.stack([exposure.totals(rows[half::2]) for half in range(2)])


def _decompose(halves: Floats, boundaries: Ints) -> tuple[Floats, Floats]:
    """Pooled reads as (bins,) segment levels, and (bins,) bias around those levels.

    The bias is shrunk by how well two halves of the cells agree on it, so noise is not copied.
    """
    counts, exposure = halves.sum(axis=0)[:, None]
    segments = segment(counts, exposure, boundaries, wave_dispersion(counts, exposure), drift=0.01)
    level = np.where(exposure > 0, segments.expand(segments.level), 1)[0]
    expected = halves[:, 1] * level
    informative = (halves[:, 1] > 0).all(axis=0) & (level > 0.25)
    if not informative.any():
        return level, np.ones(len(level))
    expected_halves = expected[:, informative]
    first, second = halves[:, 0, informative] / expected_halves - 1
    shared_variance = np.mean(first * second)
    noise = np.mean((first - second) ** 2 / (1 / expected_halves).sum(axis=0))
    prior_reads = max(noise, 1) / max(shared_variance, 1e-12)
    bias = (counts[0] + prior_reads) / (expected.sum(axis=0) + prior_reads)
    return level, np.where(level > 0.1, bias, 1)


def _over_normal_copies(level: Floats, loci: Loci) -> Floats:
    """Normal cells' levels, less what their sex explains."""
    level = level.copy()
    for chrom, name in enumerate(loci.chromosomes):
        if name in SEX_CHROMOSOMES and (bins := loci.chrom == chrom).any():
            copies = np.round(2 * np.median(level[bins]))
            level[bins] = level[bins] * 2 / copies if copies else 1
    return level


def _common_spikes(normals: Floats, others: Floats, bias: Floats) -> Floats:
    """(bins,) the normal cells' short peaks and troughs, where the other cells share them."""
    spikes = []
    for halves in (normals, others):
        counts, exposure = halves.sum(axis=0)
        seen = exposure > 0
        if not seen.any():
            return np.ones(len(bias))
        reads = counts[seen] + 1
        ratio = np.log(reads / (exposure[seen] * bias[seen] + 1))
        around = sliding_window_view(np.pad(ratio, _SPIKE_WINDOW // 2, "reflect"), _SPIKE_WINDOW)
        height = ratio - np.median(around, axis=1)
        usual_reads = reads * np.exp(-np.maximum(height, 0) / 2 - np.minimum(height, 0))
        spike = np.zeros(len(bias))
        spike[seen] = np.where(np.abs(height) > _WAVE + 3 / np.sqrt(usual_reads), height, 0)
        spikes.append(spike)
    return np.exp(np.where(spikes[0] * spikes[1] > 0, spikes[0], 0))
