"""Wilcoxon's rank-sum test of every gene, on sparse counts.

Only non-zero values are ranked: a gene's zeros are one tie. Each is packed with its gene and its
cell's group into one integer, so that a plain sort of integers does all the ordering.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.kernels import in_blocks, kernel

COUNTS_PER_CELL = 10_000

# Bounds the memory of one thread, at 8 bytes a value.
_VALUES_PER_CHUNK = 4_000_000
_FEWEST_CHUNKS = 4
_MOST_GENES_PER_CHUNK = 2**16
_VALUES_PER_SORT = 2048
_GROUP_BITS, _VALUE_BITS = 16, 32


@dataclass(frozen=True)
class RankSums:
    """Each group against all the others. The arrays are (groups, genes) unless they say so."""

    sizes: Ints
    """(groups,) cells."""
    u: Floats
    ties: Floats
    """(genes,) the sum of t^3 - t over ties of t values."""
    total: Floats
    """The sum of the scaled values."""
    detected: Floats
    """The cells with a value above 0."""

    def test(self, group: int) -> tuple[Floats, Floats]:
        """(genes,) z and two-sided p, with the corrections for ties and for continuity."""
        cells, inside = float(self.sizes.sum()), float(self.sizes[group])
        pairs = inside * (cells - inside)
        variance = pairs / 12 * (cells + 1 - self.ties / (cells * (cells - 1)))
        excess = self.u[group] - pairs / 2
        z = np.sign(excess) * (np.abs(excess) - 0.5) / np.sqrt(np.maximum(variance, 1e-12))
        return z, 2 * ndtr(-np.abs(z))


def rank_sums(counts: csr_array, group: Ints, groups: int) -> RankSums:
    """Rank float32 counts per `COUNTS_PER_CELL`. `group` is (cells,), and -1 to leave one out."""
    if not counts.has_sorted_indices:
        counts = counts.sorted_indices()
    rows, group = np.flatnonzero(group >= 0), group.astype(np.int64)
    genes, matrix = counts.shape[1], (counts.indptr, counts.indices, counts.data)
    scale = np.zeros(len(group))
    surveys = in_blocks(lambda a, b: _survey(rows[a:b], *matrix, genes, scale), len(rows), 2048)
    offsets = np.append(0, np.cumsum(np.sum(surveys, axis=0)))
    sums, ties = np.zeros((genes, groups, 3)), np.zeros(genes)

    def rank(chunk: int, _: int) -> None:
        first, last = chunks[chunk : chunk + 2].tolist()
        starts = offsets[first : last + 1] - offsets[first]
        keys = np.empty(starts[-1], np.uint64)
        _gather(rows, group, scale, *matrix, first, starts[:-1].copy(), keys)
        for start, stop in pairwise(starts[_cuts(starts, _VALUES_PER_SORT)].tolist()):
            keys[start:stop].sort()
        _add_ranks(keys, starts, sums[first:last], ties[first:last])

    chunks = _cuts(offsets, min(_VALUES_PER_CHUNK, offsets[-1] // _FEWEST_CHUNKS + 1))
    chunks = np.union1d(chunks, np.arange(0, genes, _MOST_GENES_PER_CHUNK))
    in_blocks(rank, len(chunks) - 1, 1)
    return _with_zeros(np.bincount(group[rows], minlength=groups), sums, ties)


def _cuts(offsets: Ints, size: int) -> Ints:
    """Positions in `offsets`, the first and last included, that lie about `size` values apart."""
    return np.union1d(np.flatnonzero(np.diff(offsets // size, prepend=-1)), len(offsets) - 1)


def _with_zeros(sizes: Ints, sums: Floats, ties: Floats) -> RankSums:
    ranks, total, detected = np.ascontiguousarray(sums.T)
    zeros = sizes.sum() - detected.sum(axis=0)
    inside = sizes[:, None].astype(float)
    ranks = ranks + detected * zeros + (inside - detected) * (zeros + 1) / 2
    u = ranks - inside * (inside + 1) / 2
    return RankSums(sizes, u, ties + zeros**3 - zeros, total, detected)


@kernel
def _survey(
    rows: Ints, indptr: Ints, indices: Ints, counts: Floats, genes: int, scale: Floats
) -> Ints:
    """Fill in each cell's `scale`; return how many of these cells show each gene."""
    seen = np.zeros(genes, np.int64)
    for cell in rows:
        total = 0.0
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            total += counts[entry]
            seen[np.uint32(indices[entry])] += counts[entry] > 0
        scale[cell] = COUNTS_PER_CELL / total
    return seen


@kernel
def _gather(
    rows: Ints,
    group: Ints,
    scale: Floats,
    indptr: Ints,
    indices: Ints,
    counts: Floats,
    first: int,
    cursor: Ints,
    keys: Ints,
) -> None:
    """Deal out the keys of `len(cursor)` genes from `first` on, each gene's at its cursor."""
    for cell in rows:
        entry, stop = np.int64(indptr[cell]), np.int64(indptr[cell + 1])
        entry += np.searchsorted(indices[entry:stop], first)
        for at in range(np.uint64(entry), np.uint64(stop)):
            gene = np.uint64(indices[at] - first)
            if gene >= np.uint64(len(cursor)):
                break
            if counts[at] > 0:
                # Positive floats sort as their bits do.
                bits = np.float32(counts[at] * scale[cell]).view(np.uint32)
                key = (gene << np.uint64(_VALUE_BITS) | np.uint64(bits)) << np.uint64(_GROUP_BITS)
                keys[np.uint64(cursor[gene])] = key | np.uint64(group[cell])
                cursor[gene] += 1


@kernel
def _add_ranks(keys: Ints, starts: Ints, sums: Floats, ties: Floats) -> None:
    """From sorted keys, add to (genes, groups, 3): ranks among non-zeros, values, and cells.

    A value's mean rank is halfway between the start and the end of its tie. One pass finds the
    starts and a second the ends, and neither branches.
    """
    shift, mask = np.uint64(_GROUP_BITS), np.uint64(2**_GROUP_BITS - 1)
    for gene in range(len(ties)):
        own, into = keys[starts[gene] : starts[gene + 1]], sums[gene]
        previous, edge, tied = np.uint64(0), 0, 0
        for place in range(len(own)):
            value = own[place] >> shift
            edge = edge if value == previous else place
            tied += (place - edge) * (place - edge + 1)
            into[own[place] & mask, 0] += 0.5 * (edge + 1)
            into[own[place] & mask, 1] += np.uint32(value).view(np.float32)
            previous = value
        ties[gene], previous = 3.0 * tied, np.uint64(0)
        for place in range(len(own) - 1, -1, -1):
            value = own[place] >> shift
            edge = edge if value == previous else place
            into[own[place] & mask, 0] += 0.5 * (edge + 1)
            into[own[place] & mask, 2] += 1
            previous = value
