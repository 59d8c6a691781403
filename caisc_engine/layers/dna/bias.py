"""The bias of each bin that all cells share, and that no file explains."""

import numpy as np

from caisc_engine.copy_number.segments import Segments, segment
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.loci import SEX_CHROMOSOMES, Loci
from caisc_engine.layers.dna.exposure import Exposure
from caisc_engine.layers.dna.quality import wave_dispersion

# A bin whose bias is beyond this factor, either way, cannot be trusted after correction.
_WILDEST_BIAS = 4.0
# A cell looks normal if it strays less from its mean than one copy in five would make it.
_FLAT = 0.2
# Departures from 1 that are too small to be a copy in diploid cells: anywhere, and when short.
_RIPPLE, _SHORT_RIPPLE = 0.15, 0.4
_SHORT_SHARE = 0.006
# A spike may be as wide as the first number of bins, and a single copy as the second.
_SPIKE_BINS, _ONE_COPY_BINS = 2, 4
# Beside a centromere, a spike is also anything within this share of the genome, about 2.5 Mb.
_SPIKE_SHARE, _SPIKE_HEIGHT = 0.0009, 1.3
_STRONGEST_WAVES = 0.08
_CELLS_FOR_WAVES = 200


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
    exposure: Exposure,
    usable: Bools,
    reference: Bools,
    unevenness: Floats,
    waves: float,
    suspect: Bools,
) -> Floats:
    """(bins,) the factor by which all cells' reads miss their exposure; 0 to mask a bin.

    `reference` cells are normal on the user's word, so all that they show is bias. Failing those,
    cells of low `unevenness` stand in, with more caution. What then remains in all cells is bias
    only if it is too fine to make a segment, or is a spike among the `suspect` bins.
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
    segments, fine = _decompose(everyone, exposure.boundaries)
    bias *= fine * ~(suspect & _spikes(segments))
    return np.where((bias > 1 / _WILDEST_BIAS) & (bias < _WILDEST_BIAS), bias, 0)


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


def _spikes(segments: Segments) -> Bools:
    """(bins,) in a short segment that is well above or below the long ones on both sides."""
    level = segments.level
    short = segments.length <= max(_SPIKE_BINS, _SPIKE_SHARE * segments.shape[1])
    long = np.flatnonzero(~short & (segments.exposure > 0))
    if not len(long):
        return np.zeros(segments.shape[1], bool)
    after = np.searchsorted(long, np.arange(len(level)))
    sides = level[long.take([after - 1, after], mode="clip")]
    outside = (level > _SPIKE_HEIGHT * sides.max(axis=0)) | (
        level * _SPIKE_HEIGHT < sides.min(axis=0)
    )
    return segments.expand(short & outside)[0]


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
