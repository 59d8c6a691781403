"""The reads that count, and their sums over cells and over sites.

A cell transcribes an allele in bursts, so its n reads at a site count as

    n / (1 + (n - 1) rho),

where rho is 1 minus the discordance of alleles within cells over that between cells.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from caisc_engine.clustering.mixture.model import FOLDS
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.kernels import kernel, vector_kernel
from caisc_engine.core.sample import SnpCounts
from caisc_engine.layers.baf.sites import SiteModel, encode

# Conventional: bases in a read.
_READ = 150
# Conventional: rho where no cell has two reads at a site.
_USUAL_RHO = 0.3


@dataclass(frozen=True)
class Reads:
    """Some cells' entries, in arrays that all subsets of a sample share."""

    spans: Ints
    """(cells, 2) where each cell's entries start and stop."""
    site: Ints
    """(entries,)"""
    counts: Floats
    """(entries, 2) what the alternative and the reference reads are worth."""
    share: Floats
    """(entries,) 1 over the number of the cell's SNPs that one read could span with this one."""
    sites: SiteModel

    @classmethod
    def of(cls, snps: SnpCounts, kept: Ints, sites: SiteModel, rho: float) -> Self:
        """At the columns `kept`, which `sites` describes."""
        depth, position = snps.depth, sites.windows.features.start.astype(np.int64)
        entries = depth.indptr, depth.indices, snps.alt, depth.data
        ends, *found = _weighed(*entries, _places(kept, depth.shape[1]), position, rho)
        return cls(np.column_stack([ends[:-1], ends[1:]]), found[0], found[1], found[2], sites)

    def __len__(self) -> int:
        return len(self.spans)

    def take(self, rows: Ints) -> Self:
        """-1 is a cell with no reads."""
        return replace(self, spans=self.spans[rows] * (rows >= 0)[:, None])

    def sums(self, membership: Floats) -> Floats:
        """(clusters, 2, sites) from (cells, clusters) weights."""
        weights = np.ascontiguousarray(membership.T, np.float32)
        return np.asarray(_sums(self.spans, self.site, self.counts, weights, len(self.sites.kind)))

    def pooled(self) -> Floats:
        """(1, 2, sites)"""
        return self.sums(np.ones((len(self), 1)))

    def scores(self, sites: Ints, alt: Floats, ref: Floats) -> Floats:
        """(cells, m) the sum over independent reads at `sites` of their allele's (m, sites) values."""
        values = np.ascontiguousarray(np.stack([alt.T, ref.T], axis=1), np.float32)
        place = _places(sites, len(self.sites.kind))
        return np.asarray(_scores(self.spans, self.site, self.counts, self.share, place, values))

    def log_likelihoods(self, sites: Ints, expected: Floats) -> Floats:
        """(cells, profiles) from (profiles, sites) p."""
        return self.scores(sites, np.log(expected), np.log(1 - expected))

    def held_out(
        self, membership: Floats, sums: Floats, paths: Ints, windows: Ints, fold: Ints
    ) -> Iterator[tuple[Ints, Self, Floats]]:
        """For each fold: its rows, their reads, and (clusters, sites) p inside these `windows`,
        with genotypes and phase from the other folds.

        The mixture's folds are joined in pairs, since each costs a pass over the sites.
        """
        for number in np.unique(pair := fold % (FOLDS // 2)):
            part = self.take(rows := np.flatnonzero(pair == number))
            others = encode(sums - part.sums(membership[rows]))
            yield rows, part, self.sites.expected(others, paths, windows)


def _places(chosen: Ints, count: int) -> Ints:
    """(count,) each one's index in `chosen`, or -1."""
    place = np.full(count, -1, np.int32)
    place[chosen] = np.arange(len(chosen))
    return place


@kernel
def burstiness(alt: Ints, reads: Ints, site: Ints, counted: Ints) -> float:
    """Rho, from each entry's reads and site. `counted` is (sites,), and 0 for those left out."""
    cells, shares = np.zeros(len(counted)), np.zeros(len(counted))
    for entry in range(len(site)):
        cells[site[entry]] += counted[site[entry]]
        shares[site[entry]] += alt[entry] / reads[entry]
    # One pair of the usual kind keeps a sample with few of them defined.
    within, between = 1 - _USUAL_RHO, 1.0
    for entry in range(len(site)):
        if reads[entry] > 1 and cells[site[entry]] > 1:
            share = alt[entry] / reads[entry]
            others = (shares[site[entry]] - share) / (cells[site[entry]] - 1)
            within += 2 * share * (reads[entry] - alt[entry]) / (reads[entry] - 1)
            between += share * (1 - others) + others * (1 - share)
    return max(1 - within / between, 0.0)


@kernel
def _weighed(
    indptr: Ints, indices: Ints, alt: Ints, reads: Ints, place: Ints, position: Ints, rho: float
) -> tuple[Ints, Ints, Floats, Floats]:
    count = 0
    for column in indices:
        count += place[column] >= 0
    ends, site = np.zeros(len(indptr), np.int64), np.empty(count, np.int32)
    counts, share = np.empty((count, 2), np.float32), np.empty(count, np.float32)
    at = 0
    for cell in range(len(indptr) - 1):
        for entry in range(indptr[cell], indptr[cell + 1]):
            if place[indices[entry]] >= 0:
                site[at], worth = place[indices[entry]], 1 / (1 + (reads[entry] - 1) * rho)
                counts[at, 0] = alt[entry] * worth
                counts[at, 1] = (reads[entry] - alt[entry]) * worth
                at += 1
        ends[cell + 1], first = at, ends[cell]
        for stop in range(first + 1, at + 1):
            if stop == at or abs(position[site[stop]] - position[site[stop - 1]]) > _READ:
                for each in range(first, stop):
                    share[each] = 1 / (stop - first)
                first = stop
    return ends, site, counts, share


@vector_kernel
def _sums(spans: Ints, site: Ints, counts: Floats, weights: Floats, sites: int) -> Floats:
    sums = np.zeros((len(weights), 2, sites), np.float32)
    for cluster in range(len(weights)):
        alt, ref = sums[cluster, 0], sums[cluster, 1]
        for cell in range(len(spans)):
            weight = weights[cluster, cell]
            if weight > 0:
                for entry in range(np.uint64(spans[cell, 0]), np.uint64(spans[cell, 1])):
                    at = np.uint32(site[entry])
                    alt[at] += weight * counts[entry, 0]
                    ref[at] += weight * counts[entry, 1]
    return sums


@vector_kernel
def _scores(
    spans: Ints, site: Ints, counts: Floats, share: Floats, place: Ints, values: Floats
) -> Floats:
    out = np.zeros((len(spans), values.shape[2]), np.float32)
    for cell in range(len(spans)):
        for entry in range(np.uint64(spans[cell, 0]), np.uint64(spans[cell, 1])):
            if place[np.uint32(site[entry])] >= 0:
                at = np.uint32(place[np.uint32(site[entry])])
                alt, ref = counts[entry, 0] * share[entry], counts[entry, 1] * share[entry]
                for each in range(np.uint64(values.shape[2])):
                    out[cell, each] += alt * values[at, 0, each] + ref * values[at, 1, each]
    return out
