"""The weight of each bin: its width and mappability, and the bias that all cells share."""

import numpy as np

from caisc_engine.arrays import Bools, Floats, Ints
from caisc_engine.dna.exposure import Exposure
from caisc_engine.dna.quality import wave_dispersion
from caisc_engine.errors import InputError
from caisc_engine.journal import Journal
from caisc_engine.loci import MITOCHONDRION, SEX_CHROMOSOMES, Loci
from caisc_engine.sample import BinCounts
from caisc_engine.segmentation.segments import Segments, segment

_LOWEST_MAPPABILITY = 0.1
# A bin with less than this share of the usual reads, in all cells together, is empty.
_EMPTY = 0.05
# Below this many reads in the usual bin, one may be empty by chance.
_READS_TO_TELL_EMPTY = 10
# A bin whose bias is beyond this factor, either way, cannot be trusted after correction.
_WILDEST_BIAS = 4.0
# A cell looks normal if it strays less from its mean than one copy in five would make it.
_FLAT = 0.2
# Departures from 1 that are too small to be a copy in diploid cells: anywhere, and when short.
_RIPPLE, _SHORT_RIPPLE = 0.15, 0.4
_SHORT_SHARE = 0.006
# A spike may be as wide as the first number of bins, and a single copy as the second.
_SPIKE_BINS, _ONE_COPY_BINS = 2, 4
_STRONGEST_WAVES = 0.08
_CELLS_FOR_WAVES = 200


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


def gc_waves(exposure: Exposure, rows: Ints) -> float:
    """The relative size of the waves that uncorrected GC bias leaves in these cells' reads.

    Unlike noise, GC is alike in neighbouring bins, so it shows in their residuals' covariance.
    """
    if len(exposure.basis):
        return 0.0
    totals = exposure.totals(rows[:: len(rows) // _CELLS_FOR_WAVES + 1])
    segments = _segment(totals, exposure.boundaries)
    expected = totals[1] * segments.expand(segments.level)[0]
    informative = expected > 0.25 * totals[1]
    if informative.sum() < 3:
        return 0.0
    residual = totals[0, informative] / expected[informative] - 1
    # Chance, and events too weak to be found, give a little covariance as well.
    covariance = np.mean(residual[1:] * residual[:-1]) - 0.1 * np.mean(residual**2)
    return float(min(2 * np.sqrt(max(covariance, 0)), _STRONGEST_WAVES))


def shared_bias(
    exposure: Exposure, usable: Bools, reference: Bools, unevenness: Floats, waves: float
) -> Floats:
    """(bins,) the factor by which all cells' reads miss their exposure; 0 to mask a bin.

    The arrays are (cells,). `reference` cells are normal on the user's word, so all that they
    show is bias. Failing those, cells of low `unevenness` stand in, with more caution. What then
    remains in all cells is bias only if it is too fine to make a segment.
    """
    named = reference.any()
    normal = usable & (reference if named else unevenness < _FLAT + 2 * waves)
    normals, others = (_halves(exposure, cells) for cells in (normal, usable & ~normal))
    bias: Floats = np.ones(len(exposure.weight))
    if normal.any():
        segments, bias = _decompose(normals, exposure.boundaries)
        level = _over_normal_copies(segments, exposure.bins.loci)
        if not named:
            level = np.where(_is_bias(segments, level, others.sum(axis=0), waves), level, 1)
        bias *= segments.expand(level)[0]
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


def _segment(totals: Floats, boundaries: Ints) -> Segments:
    counts, exposure = totals[:, None]
    return segment(counts, exposure, boundaries, wave_dispersion(counts, exposure), drift=0.01)


def _decompose(halves: Floats, boundaries: Ints) -> tuple[Segments, Floats]:
    """Pooled reads as segments, and (bins,) bias around the segments' levels.

    The bias is shrunk by how well two halves of the cells agree on it, so noise is not copied.
    """
    totals = halves.sum(axis=0)
    segments = _segment(totals, boundaries)
    level = segments.expand(np.nan_to_num(segments.level))[0]
    expected = halves[:, 1] * level
    informative = (halves[:, 1] > 0).all(axis=0) & (level > 0.25)
    if not informative.any():
        return segments, np.ones(len(level))
    expected_halves = expected[:, informative]
    first, second = halves[:, 0, informative] / expected_halves - 1
    shared_variance = np.mean(first * second)
    noise = np.mean((first - second) ** 2 / (1 / expected_halves).sum(axis=0))
    prior_reads = max(noise, 1) / max(shared_variance, 1e-12)
    bias = (totals[0] + prior_reads) / (expected.sum(axis=0) + prior_reads)
    return segments, np.where(level > 0.1, bias, 1)


def _over_normal_copies(segments: Segments, loci: Loci) -> Floats:
    """(segments,) normal cells' levels, less what their sex explains."""
    level, chrom = np.nan_to_num(segments.level, nan=1), loci.chrom[segments.start]
    for index, name in enumerate(loci.chromosomes):
        if name in SEX_CHROMOSOMES and (inside := chrom == index).any():
            copies = np.round(2 * np.median(np.repeat(level[inside], segments.length[inside])))
            level[inside] = level[inside] * 2 / copies if copies else 1
    return level


def _is_bias(segments: Segments, level: Floats, others: Floats, waves: float) -> Bools:
    """(segments,) which levels of cells that only look normal may be put down to bias.

    These cells may be a tumour with few events. So a level must be too near 1 to be a copy, or
    short and shared by the other cells, whose counts and exposure are the (2, bins) `others`.
    """
    before = np.pad(others.cumsum(axis=1), ((0, 0), (1, 0)))

    def ratio(start: Ints, stop: Ints) -> Floats:
        counts, exposure = before.take(stop, 1, mode="clip") - before.take(start, 1, mode="clip")
        return np.log(counts + 1) - np.log(exposure + 1)

    start, stop, flank = segments.start, segments.stop, np.maximum(segments.length, 5)
    rise = ratio(start, stop) - [ratio(start - flank, start), ratio(stop, stop + flank)]
    height = np.log(np.maximum(level, 1 / _WILDEST_BIAS))
    shared = (rise * height > 0.4 * height**2).any(axis=0)
    departure = np.abs(level - 1) - 2 * waves
    short = segments.length <= _SHORT_SHARE * segments.shape[1]
    spike = (segments.length <= _SPIKE_BINS) | (short & (departure < _SHORT_RIPPLE))
    spike |= (segments.length <= _ONE_COPY_BINS) & (departure < 0.75)
    return (departure < _RIPPLE) | (spike & shared)
