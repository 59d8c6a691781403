"""From read counts to whether each cell shows each variant's rarer allele."""

import math
import re

import numpy as np
from scipy.sparse import csr_array

from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.kernels import kernel
from caisc_engine.core.sample import AlleleCounts
from caisc_engine.layers.snv.model import DetectionModel

_ERROR_RATE = 0.005
_TABULATED_DEPTH = 64
_LOCUS_SPAN = 1_000_000
_POSITION = re.compile(r"(?:chr)?([0-9]+|[XY])[:_ .-]([0-9]+)", re.IGNORECASE)


def detect_minor_alleles(alleles: AlleleCounts, rows: Ints) -> DetectionModel:
    """The layer for these rows of `alleles`; -1 stands for a cell that it lacks."""
    depth, variant_only = alleles.depth, alleles.variant_only
    reads = (rows, depth.indptr, depth.indices, alleles.alt, depth.data)
    with_alt, with_ref = _count_cells(*reads, depth.shape[1])
    useful = (with_alt >= 2) & (variant_only | (with_ref >= 2))
    useful[np.argmax(with_alt)] = True  # a layer with nothing to tell still needs a column
    slot = np.where(useful, np.cumsum(useful) - 1, -1)
    # Where most cells show the alternative allele, it is losing the reference that marks a clone.
    indptr, indices, chances = _detect(*reads, slot, (with_ref < with_alt) & (not variant_only))
    detected = csr_array(
        (chances, indices, indptr.astype(np.int32)), shape=(len(rows), int(useful.sum()))
    )
    # Where all cells are heterozygous, dropout hides either allele as often: no clone lacks one.
    rarer, commoner = np.sort([with_alt[useful], with_ref[useful]], axis=0)
    prior = np.minimum(1.1 - rarer / np.maximum(commoner, 1), 1).astype(np.float32)
    unlisted = np.zeros(len(rows), np.float32)
    if variant_only:
        # A site is missing because it is reference or because the cell is shallow; so a cell
        # counts against every variant in proportion to the calls that it has.
        calls = np.diff(indptr)
        unlisted = (calls / max(1, np.median(calls))).astype(np.float32)
        prior[:] = 1
    return DetectionModel.of_sample(
        detected, unlisted, _loci([alleles.variants[v] for v in np.flatnonzero(useful)]), prior
    )


def _loci(variants: list[str]) -> Ints:
    """Group variants by megabase. X is one locus: its silencing divides cells with no mutation."""

    def locus(name: str) -> str:
        if not (place := _POSITION.match(name)):
            return name
        chrom = place[1].upper()
        return chrom if chrom == "X" else f"{chrom}:{int(place[2]) // _LOCUS_SPAN}"

    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(locus(name), len(numbers)) for name in variants], np.int64)


@kernel
def _count_cells(
    rows: Ints, indptr: Ints, indices: Ints, alt: Ints, depth: Ints, variants: int
) -> Ints:
    """(2, variants) the cells with alternative reads, and with reference reads."""
    cells = np.zeros((2, variants), np.int64)
    for row in rows:
        if row >= 0:
            for entry in range(indptr[row], indptr[row + 1]):
                cells[0, indices[entry]] += alt[entry] > 0
                cells[1, indices[entry]] += alt[entry] < depth[entry]
    return cells


@kernel
def _chance_real(reads: int, depth: int) -> float:
    """That an allele with these reads is there, at any fraction, and not a sequencing error."""
    if reads == 0:
        return 0.0
    ways = math.lgamma(depth + 2) - math.lgamma(reads + 1) - math.lgamma(depth - reads + 1)
    error = ways + reads * math.log(_ERROR_RATE) + (depth - reads) * math.log1p(-_ERROR_RATE)
    return 1 / (1 + 2 * math.exp(error))


@kernel
def _detect(
    rows: Ints, indptr: Ints, indices: Ints, alt: Ints, depth: Ints, slot: Ints, follow_ref: Bools
) -> tuple[Ints, Ints, Floats]:
    table = np.zeros((_TABULATED_DEPTH, _TABULATED_DEPTH), np.float32)
    for total in range(_TABULATED_DEPTH):
        for reads in range(total + 1):
            table[total, reads] = _chance_real(reads, total)
    starts, variant = np.zeros(len(rows) + 1, np.int64), np.empty(len(indices), np.int32)
    chances = np.empty(len(indices), np.float32)
    kept = 0
    for cell, row in enumerate(rows):
        for entry in range(indptr[row], indptr[row + 1] if row >= 0 else 0):
            if slot[indices[entry]] < 0:
                continue
            reads, total = int(alt[entry]), int(depth[entry])
            reads = total - reads if follow_ref[indices[entry]] else reads
            tabulated = total < _TABULATED_DEPTH
            chances[kept] = table[total, reads] if tabulated else _chance_real(reads, total)
            variant[kept] = slot[indices[entry]]
            kept += 1
        starts[cell + 1] = kept
    return starts, variant[:kept], chances[:kept]
