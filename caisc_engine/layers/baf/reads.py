"""The reads that count: which sites are kept, and what each cell's reads are worth.

A cell transcribes an allele in bursts, so its n reads at a site count as

    n / (1 + (n - 1) rho),

where rho is 1 minus the discordance of alleles within cells over that between cells.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from caisc_engine.core.aggregate import sum_by_group
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.loci import Loci
from caisc_engine.core.sample import SnpCounts
from caisc_engine.genome import species
from caisc_engine.genome.windows import Windows
from caisc_engine.layers.baf.segments import find_paths
from caisc_engine.layers.baf.sites import SiteModel, encode, genotype_posteriors
from caisc_engine.model import Genome

# Conventional: the MHC in any assembly. Its reads map badly, and its alleles differ in expression.
_MHC = {"human": ("chr6", 28_400_000, 33_500_000), "mouse": ("chr17", 33_600_000, 38_600_000)}
# Conventional: bases in a window, and in a read.
_WINDOW, _READ = 1_000_000, 150
# Tuned: given phase errs at once at 2% of sites, and is forgotten at this rate per base.
_PHASE_KEPT, _PHASE_DECAY = 0.96, 2e-6
# Conventional: the first guess at the genotypes of a pile-up, and of sites that were given
# as heterozygous.
_GENOTYPES = np.array([[0.4, 0.2, 0.4], [0.05, 0.05, 0.9]])
# Conventional: rho where no cell has two reads at a site.
_USUAL_RHO = 0.3
# Conventional: a cell is scored without this share of the sample.
_FOLDS = 5
_ROUNDS, _STEPS = 2, 4


@dataclass(frozen=True)
class Reads:
    """The matrices are (cells, sites) float32, on one pattern."""

    alt: csr_array
    ref: csr_array
    sites: SiteModel

    @classmethod
    def of(cls, snps: SnpCounts, kept: Ints) -> Self:
        """At the sites `kept`, with the shares of their genotypes fitted."""
        depth, loci = snps.depth, snps.loci.take(kept)
        entry = csr_array((np.arange(depth.nnz), depth.indices, depth.indptr), depth.shape)[:, kept]
        reads, alt = (x[entry.data].astype(np.float32) for x in (depth.data, snps.alt))
        worth = 1 / (1 + (reads - 1) * np.float32(burstiness(alt, reads, entry.indices)))
        bases = np.clip(abs(np.diff(loci.start, prepend=-_WINDOW)), 1, _WINDOW)
        sites = SiteModel(
            Windows.of(loci, round(bases.sum() / _WINDOW), bases * 1.0),
            snps.heterozygous[kept].astype(np.int8),
            _GENOTYPES,
            snps.phase[kept].astype(np.int8),
            _links(loci, snps.phase[kept], snps.block[kept]),
        )
        matrices = [
            csr_array((x * worth, entry.indices, entry.indptr), entry.shape)
            for x in (alt, reads - alt)
        ]
        return cls(matrices[0], matrices[1], sites).fitted()

    def fitted(self) -> Self:
        """With the shares of genotypes that these cells show."""
        pooled = encode(self.sums(np.ones((len(self), 1), np.float32)))
        return replace(
            self, sites=_fit_genotypes(replace(self.sites, genotypes=_GENOTYPES), pooled)
        )

    def __len__(self) -> int:
        return int(self.alt.shape[0])

    def take(self, rows: Ints) -> Self:
        """-1 is a cell with no reads."""
        sizes = np.append(np.diff(self.alt.indptr), 0)[rows]
        indptr = np.append(0, np.cumsum(sizes)).astype(self.alt.indptr.dtype)
        entry = np.arange(indptr[-1]) + np.repeat(self.alt.indptr[rows] - indptr[:-1], sizes)
        indices, shape = self.alt.indices[entry], (len(rows), self.alt.shape[1])
        alt, ref = (
            csr_array((x.data[entry], indices, indptr), shape) for x in (self.alt, self.ref)
        )
        return replace(self, alt=alt, ref=ref)

    @cached_property
    def cell(self) -> Ints:
        """(entries,)"""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.alt.indptr))

    @cached_property
    def independent(self) -> tuple[csr_array, csr_array]:
        """`alt` and `ref`, with a cell's SNPs that one read could span counted as one."""
        loci, site = self.sites.windows.features, self.alt.indices
        apart = (abs(np.diff(loci.start[site], prepend=0)) > _READ) | (
            np.diff(self.cell, prepend=-1) != 0
        )
        run = np.cumsum(apart)
        share = (1 / np.bincount(run)[run]).astype(np.float32)
        return self.like(self.alt.data * share), self.like(self.ref.data * share)

    def like(self, values: Floats) -> csr_array:
        return csr_array((values, self.alt.indices, self.alt.indptr), self.alt.shape)

    def sums(self, membership: Floats) -> Floats:
        """(clusters, 2, sites) from (cells, clusters) weights."""
        return np.stack([(x.T @ membership).T for x in (self.alt, self.ref)], axis=1)

    def held_out(
        self, membership: Floats, paths: Ints, asked: Ints, fold: Ints
    ) -> Iterator[tuple[Ints, csr_array, csr_array, Floats]]:
        """For each fold: its cells, their `independent` reads, and (asked, sites) p along the
        `asked` paths, with genotypes and phase from the other folds."""
        total = self.sums(membership)
        for number in np.unique(fold % _FOLDS):
            part = self.take(rows := np.flatnonzero(fold % _FOLDS == number))
            others = encode(np.maximum(total - part.sums(membership[rows]), 0))
            yield rows, *part.independent, self.sites.expected(others, paths, asked)


def log_likelihoods(alt: csr_array, ref: csr_array, expected: Floats) -> Floats:
    """(cells, profiles) from (profiles, sites) p."""
    return np.asarray(alt @ np.log(expected).T + ref @ np.log(1 - expected).T)


def usable_sites(snps: SnpCounts, genome: Genome | None) -> Ints:
    """Off X, Y and the MHC. One cell's reads say nothing unless the site's phase is given."""
    loci, (chrom, start, end) = snps.loci, _MHC[species(genome or "hg38")]
    on_it: Bools = np.array([name == chrom for name in loci.chromosomes])[loci.chrom]
    cells = np.bincount(snps.depth.indices, minlength=len(loci))
    mhc = on_it & (start <= loci.start) & (loci.start <= end)
    return np.flatnonzero(loci.autosomal() & ~mhc & (cells + (snps.phase != 0) >= 2))


def burstiness(alt: Floats, reads: Floats, site: Ints) -> float:
    """Rho, from each entry's reads and site."""
    share, cells = alt / reads, np.bincount(site)[site]
    others = (np.bincount(site, share)[site] - share) / np.maximum(cells - 1, 1)
    pairs = (reads > 1) & (cells > 1)
    within = (2 * alt * (reads - alt))[pairs] / (reads * (reads - 1))[pairs]
    between = (share * (1 - others) + others * (1 - share))[pairs]
    # One pair of the usual kind keeps a sample with few of them defined.
    return float(np.clip(1 - (within.sum() + 1 - _USUAL_RHO) / (between.sum() + 1), 0, 1))


def _links(loci: Loci, phase: Ints, block: Ints) -> Floats:
    link, phased = np.zeros(len(loci)), np.flatnonzero(phase)
    decay = np.exp(-_PHASE_DECAY * abs(np.diff(loci.start[phased])))
    link[phased[1:]] = _PHASE_KEPT * decay * (np.diff(block[phased]) == 0)
    return link


def _fit_genotypes(sites: SiteModel, pooled: Ints) -> SiteModel:
    """EM, in turn with the path of all cells together.

    Given genotypes are doubted too, since they may be those of another person.
    """
    for _ in range(_ROUNDS):
        path = find_paths(sites, pooled)
        for _ in range(_STEPS):
            found = genotype_posteriors(sites.posteriors(pooled, path))
            counts = sum_by_group(found, sites.kind, len(_GENOTYPES)) + _GENOTYPES
            sites = replace(sites, genotypes=counts / counts.sum(axis=1, keepdims=True))
    return sites
