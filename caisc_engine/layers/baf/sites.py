"""The likelihood of clones' pooled reads at germline SNPs whose genotype and phase are unknown.

All clones share a site's class z. It is homozygous, or else heterozygous with a phase h = +-1 and a
cis effect u. A clone whose first haplotype makes up the share theta shows the alternative allele in

    p = e + (1 - 2e) sigmoid(h logit theta + u)

of its reads, and a site's likelihood is

    sum_z prior(z) prod_clones p^alt (1 - p)^ref.

So an imbalanced clone phases the others, and no genotype is ever fixed. Given phase makes h a
Markov chain along the sites of a window.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.kernels import kernel, vector_kernel
from caisc_engine.genome.windows import Windows

# Derived: theta for 0+n, 1+3, 1+2 and n+n copies, and their mirror images.
SHARES = np.array([0, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1])
BALANCED = 3
# The state of a clone that has no say.
ABSENT = -1
# Tuned: the wrong allele's share of reads at a homozygous site, and where a haplotype was lost,
# which ambient RNA brings back.
_ERROR, _AMBIENT = 0.003, 0.02
# Tuned: three-point quadrature of N(0, 0.4^2), and 4% of sites that are imprinted.
_CIS = np.array([-2.5, -0.69, 0, 0.69, 2.5])
_CIS_PRIOR = np.array([0.02, 0.16, 0.64, 0.16, 0.02])
# Tuned: pooled depth saturates, since no site follows the model exactly.
_DEEPEST = 40
# Conventional: reads are rounded to quarters, so that likelihoods come from a table.
_PARTS = 4
_SIDE = _DEEPEST * _PARTS + 1
# Conventional: no one clone's reads rule a class out by more than this.
_FLOOR = 1e-12
# The classes: two homozygous ones, then those of h = 1, then those of h = -1.
_PLUS, _MINUS, _CLASSES = 2, 2 + len(_CIS), 2 + 2 * len(_CIS)
_STATES = len(SHARES)


def alt_shares() -> Floats:
    """(states, classes) p."""
    first = np.hstack([np.outer(x, np.exp(_CIS)) for x in (SHARES, 1 - SHARES)])
    second = np.repeat(np.column_stack([1 - SHARES, SHARES]), len(_CIS), axis=1)
    homozygous = np.tile([_ERROR, 1 - _ERROR], (_STATES, 1))
    return np.hstack([homozygous, _AMBIENT + (1 - 2 * _AMBIENT) * first / (first + second)])


def class_prior(genotypes: Floats) -> Floats:
    """(..., classes) from (..., 3) shares of reference, alternative and heterozygous sites."""
    phases = genotypes[..., 2:] * np.tile(_CIS_PRIOR, 2) / 2
    return np.concatenate([genotypes[..., :2], phases], axis=-1)


def encode(sums: Floats) -> Ints:
    """(clones, sites) rows of the table, from (clones, 2, sites) alt and ref reads."""
    scale = _PARTS * _DEEPEST / np.maximum(sums[:, 0] + sums[:, 1], _DEEPEST)
    alt, ref = ((sums[:, allele] * scale + 0.5).astype(np.int32) for allele in (0, 1))
    return np.ascontiguousarray(alt * _SIDE + ref)


@cache
def _table() -> Floats:
    """(codes, states, classes) likelihoods, over the largest for those reads."""
    alt, ref = (x[:, None, None] / _PARTS for x in np.divmod(np.arange(_SIDE**2), _SIDE))
    logs = alt * np.log(alt_shares()) + ref * np.log1p(-alt_shares())
    return np.asarray(np.exp(logs - logs.max(axis=(1, 2), keepdims=True)) + _FLOOR)


@dataclass(frozen=True)
class SiteModel:
    """Arrays are (sites,). `codes` come from `encode`, and `paths` are (clones, windows) states."""

    windows: Windows
    kind: Ints
    """Each site's row of `genotypes`."""
    genotypes: Floats
    """(kinds, 3) the prior of being reference, alternative or heterozygous."""
    phase: Ints
    """As given; 0 where unknown."""
    link: Floats
    """The correlation of the given phase's error with that at the last phased site."""

    def emissions(self, codes: Ints, paths: Ints, clone: int) -> Floats:
        """(windows, states) log likelihoods of all reads, as one clone's state varies."""
        return np.asarray(_emissions(codes, paths, clone, *self._arguments()))

    def posteriors(self, codes: Ints, paths: Ints) -> Floats:
        """(sites, classes)"""
        return np.asarray(_posteriors(codes, paths, *self._arguments()))

    def expected(self, codes: Ints, paths: Ints, asked: Ints) -> Floats:
        """(asked, sites) the posterior mean of p along other (asked, windows) paths."""
        posteriors = self.posteriors(codes, paths)
        return np.asarray(_means(posteriors, asked, self.windows.edges, alt_shares()))

    def _arguments(self) -> tuple[Ints, Ints, Floats, Ints, Floats, Floats]:
        prior = class_prior(self.genotypes)
        return self.windows.edges, self.kind, prior, self.phase, self.link, _table()


def genotype_posteriors(posteriors: Floats) -> Floats:
    """(sites, 3) from (sites, classes)."""
    return np.column_stack([posteriors[:, :_PLUS], posteriors[:, _PLUS:].sum(axis=1)])


def phase_posteriors(posteriors: Floats) -> Floats:
    """(sites,) the mean of h; 0 for a homozygous site."""
    return np.asarray(posteriors[:, _PLUS:_MINUS].sum(axis=1) - posteriors[:, _MINUS:].sum(axis=1))


@vector_kernel
def _emissions(
    codes: Ints,
    paths: Ints,
    clone: int,
    edges: Ints,
    kind: Ints,
    prior: Floats,
    phase: Ints,
    link: Floats,
    table: Floats,
) -> Floats:
    out, weight = np.zeros((len(edges) - 1, _STATES)), np.empty(_CLASSES)
    product, lean = np.empty(_STATES), np.empty(_STATES)
    for window in range(len(edges) - 1):
        product[:], lean[:] = 1.0, 0.0
        for site in range(edges[window], edges[window + 1]):
            if not codes[clone, site] and not phase[site]:
                continue
            for z in range(_CLASSES):
                weight[z] = prior[kind[site], z]
            for other in range(len(codes)):
                if other != clone and codes[other, site] and paths[other, window] != ABSENT:
                    for z in range(_CLASSES):
                        weight[z] *= table[codes[other, site], paths[other, window], z]
            total = 1e-300
            for z in range(_CLASSES):
                total += weight[z]
            code = codes[clone, site]
            for state in range(_STATES):
                either = weight[0] * table[code, state, 0] + weight[1] * table[code, state, 1]
                plus = minus = 0.0
                for z in range(_PLUS, _MINUS):
                    plus += weight[z] * table[code, state, z]
                for z in range(_MINUS, _CLASSES):
                    minus += weight[z] * table[code, state, z]
                likelihood = either + plus + minus + 1e-300
                if phase[site]:
                    # `lean` is the mean of h times the given phase, from the sites so far.
                    before, tilt = lean[state] * link[site], (plus - minus) * phase[site]
                    lean[state] = (before * likelihood + tilt) / (likelihood + before * tilt)
                    likelihood += before * tilt
                product[state] *= likelihood / total
                if product[state] < 1e-200:
                    out[window, state] += np.log(product[state])
                    product[state] = 1.0
        for state in range(_STATES):
            out[window, state] += np.log(product[state])
    return out


@kernel
def _posteriors(
    codes: Ints,
    paths: Ints,
    edges: Ints,
    kind: Ints,
    prior: Floats,
    phase: Ints,
    link: Floats,
    table: Floats,
) -> Floats:
    out = np.empty((len(kind), _CLASSES))
    tilt, forward = np.zeros(len(kind)), np.zeros(len(kind))
    for window in range(len(edges) - 1):
        lean = 0.0
        for site in range(edges[window], edges[window + 1]):
            for z in range(_CLASSES):
                out[site, z] = prior[kind[site], z]
            for clone in range(len(codes)):
                if codes[clone, site] and paths[clone, window] != ABSENT:
                    for z in range(_CLASSES):
                        out[site, z] *= table[codes[clone, site], paths[clone, window], z]
            total = 0.0
            for z in range(_CLASSES):
                total += out[site, z] + 1e-300
            for z in range(_CLASSES):
                out[site, z] = (out[site, z] + 1e-300) / total
            if phase[site]:
                for z in range(_PLUS, _CLASSES):
                    tilt[site] += out[site, z] * (phase[site] if z < _MINUS else -phase[site])
                forward[site] = lean * link[site]
                lean = (forward[site] + tilt[site]) / (1 + forward[site] * tilt[site])
        lean = 0.0
        for site in range(edges[window + 1] - 1, edges[window] - 1, -1):
            if phase[site]:
                both = (forward[site] + lean) / (1 + forward[site] * lean)
                for z in range(_CLASSES):
                    h = 0 if z < _PLUS else 1 if z < _MINUS else -1
                    out[site, z] *= (1 + both * h * phase[site]) / (1 + both * tilt[site])
                lean = link[site] * (lean + tilt[site]) / (1 + lean * tilt[site])
    return out


@vector_kernel
def _means(posteriors: Floats, paths: Ints, edges: Ints, shares: Floats) -> Floats:
    out = np.empty((len(paths), len(posteriors)), np.float32)
    for row in range(len(paths)):
        for window in range(len(edges) - 1):
            for site in range(edges[window], edges[window + 1]):
                mean = 0.0
                for z in range(_CLASSES):
                    mean += posteriors[site, z] * shares[paths[row, window], z]
                out[row, site] = mean
    return out
