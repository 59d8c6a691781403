"""What is known of each bin beforehand: its weight, whether it is masked, and where it lies."""

import numpy as np

from caisc_engine.core.arrays import Bools, Floats
from caisc_engine.core.journal import Journal
from caisc_engine.core.loci import MITOCHONDRION, Loci
from caisc_engine.core.sample import BinCounts
from caisc_engine.errors import InputError
from caisc_engine.genome import arms
from caisc_engine.model import Genome

_LOWEST_MAPPABILITY = 0.1
# A bin with less than this share of the usual reads, in all cells together, is empty.
_EMPTY = 0.05
# Below this many reads in the usual bin, one may be empty by chance.
_READS_TO_TELL_EMPTY = 10
# PDGFRA and EGFR, whose amplifications are real, lie just beyond this many bases.
_CENTROMERE_REACH = 3_000_000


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


def near_centromere(loci: Loci, genome: Genome | None) -> Bools:
    """(bins,) with no genome given, near a centromere of either human assembly."""
    assemblies: list[Genome] = [genome] if genome else ["hg38", "hg19"]
    near = np.zeros(len(loci), bool)
    for assembly in assemblies:
        centres = {arm.chrom: arm.end for arm in arms(assembly) if arm.name.endswith("p")}
        centre = np.array([centres.get(name, np.inf) for name in loci.chromosomes])[loci.chrom]
        near |= np.maximum(loci.start - centre, centre - loci.end) < _CENTROMERE_REACH
    return near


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
