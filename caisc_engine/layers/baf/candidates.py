"""Where cells might differ in allelic balance, found with no phase.

Let r_ij be cell i's standardised excess of alternative reads at site j. Where clones differ, r is
close to the cell's loading times the site's phase, so the loadings are the leading eigenvector of

    G_ik = sum_j r_ij r_kj,  with G_ii = 0.

Over the genome that gives the embedding. In a stretch it is found twice, from odd and even blocks
of windows, and the stretches in which both agree propose splits.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.components import components, leading_eigenvectors, lloyd, random_signs
from caisc_engine.core.kernels import kernel
from caisc_engine.layers.baf.reads import Reads

# Conventional: windows in a stretch, for arms and for smaller events.
_STRETCHES = (64, 20)
# Tuned: the agreement, as a z-score, that makes a stretch worth trying, and how many are tried.
_PROMISING, _MOST_TRIED = 4.0, 3
# Tuned: beyond this many reads a site weighs no more, so that one gene cannot lead.
_DEEP = 40
_COMPONENTS, _POWER_STEPS = 8, 12


def block_parity(reads: Reads) -> Ints:
    """(sites,) 0 or 1, by turns of two windows. Few genes lie in both, so their noise is apart."""
    windows = reads.sites.windows
    return windows.expand(np.arange(len(windows)) // 2 % 2)


def residuals(reads: Reads) -> csr_array:
    """(cells, sites) r, without the sites at which all reads agree."""
    (alt, ref), site = reads.independent, reads.alt.indices
    depth = alt.sum(axis=0) + ref.sum(axis=0)
    share = alt.sum(axis=0) / np.maximum(depth, 1e-9)
    scale = np.sqrt(_DEEP / (_DEEP + depth) / (share * (1 - share) + 0.05))
    values = (alt.data - (alt.data + ref.data) * share[site]) * scale[site]
    found = reads.like(np.where(abs(values) > 1e-5, values, 0).astype(np.float32)).copy()
    found.eliminate_zeros()
    return found


def embed(matrix: csr_array, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """As `Model.embed`, from `residuals`."""
    own = (matrix * matrix).sum(axis=1)
    # Deep cells would otherwise make components of their own.
    scale = (1 / np.sqrt(own + own.mean() + 1e-9)).astype(np.float32)
    data, diagonal = matrix.data * np.repeat(scale, np.diff(matrix.indptr)), own * scale**2

    def leading(values: Floats, count: int) -> tuple[Floats, Floats]:
        rows = csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
        return leading_eigenvectors(
            lambda x: rows @ (rows.T @ x) - diagonal[:, None] * x, len(own), count, rng
        )

    sizes, scores = leading(data, _COMPONENTS)
    return components(scores, sizes, leading(data * random_signs(len(data), rng), 4)[0])


def local_splits(reads: Reads, matrix: csr_array) -> Iterator[Ints]:
    """Rough halvings, the most promising first."""
    windows, found = reads.sites.windows, []
    bounds, parity = windows.loci.boundaries(), block_parity(reads)
    rank = np.arange(len(windows)) - np.repeat(bounds[:-1], np.diff(bounds))
    for size in _STRETCHES:
        for shift in (0, size // 2):
            stretch = np.cumsum((rank == 0) | ((rank + shift) % size == 0)) - 1
            part = 2 * windows.expand(stretch) + parity
            start = random_signs((len(reads), 2 * stretch[-1] + 2), np.random.default_rng(0)) * 1.0
            loadings = _loadings(matrix.indptr, matrix.indices, matrix.data, part, start)
            odd, even = loadings[:, ::2], loadings[:, 1::2]
            z = (odd * even).sum(axis=0) * np.sqrt(len(reads))
            chrom = windows.loci.chrom[np.searchsorted(stretch, np.arange(len(z)))]
            found += [
                (abs(z[at]), chrom[at], odd[:, at] + np.sign(z[at]) * even[:, at])
                for at in np.flatnonzero(abs(z) > _PROMISING)
            ]
    best = {chrom: (z, x) for z, chrom, x in sorted(found, key=lambda each: each[0])}
    for _, loading in sorted(best.values(), key=lambda each: -each[0])[:_MOST_TRIED]:
        ends = np.quantile(loading, [0.02, 0.98])[:, None]
        if (halves := lloyd(loading[:, None], ends, 5)[0]).any():
            yield halves


@kernel
def _loadings(indptr: Ints, indices: Ints, data: Floats, part: Ints, x: Floats) -> Floats:
    """(cells, parts) unit vectors, by power steps from `x` within each part of the sites."""
    cells, parts = x.shape
    for _ in range(_POWER_STEPS):
        phase, new = np.zeros(len(part)), np.zeros((cells, parts))
        for cell in range(cells):
            for entry in range(indptr[cell], indptr[cell + 1]):
                phase[indices[entry]] += data[entry] * x[cell, part[indices[entry]]]
        for cell in range(cells):
            for entry in range(indptr[cell], indptr[cell + 1]):
                site, r = indices[entry], data[entry]
                new[cell, part[site]] += r * (phase[site] - r * x[cell, part[site]])
        for at in range(parts):
            # Half of the last step stays, which damps the negative eigenvalues.
            for share in (0.5, 0.0):
                length = 1e-30
                for cell in range(cells):
                    length += new[cell, at] ** 2
                for cell in range(cells):
                    new[cell, at] = new[cell, at] / np.sqrt(length) + share * x[cell, at]
        x = new
    return x
