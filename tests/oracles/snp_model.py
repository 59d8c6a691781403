"""The likelihood of one window of SNPs, by listing every haplotype of every site."""

from itertools import product

import numpy as np
from scipy.special import expit, logit

CIS = {-2.5: 0.02, -0.69: 0.16, 0: 0.64, 0.69: 0.16, 2.5: 0.02}


def classes(genotypes, h):
    """Each one's prior, and its share of alternative reads as a function of theta."""
    yield genotypes[0], lambda theta: 0.003
    yield genotypes[1], lambda theta: 0.997
    for u, prior in CIS.items():
        yield genotypes[2] * prior, lambda theta, u=u: 0.02 + 0.96 * expit(h * logit(theta) + u)


def window(reads, thetas, genotypes, phase, link):
    """For (clones, 2, sites) reads: the log likelihood, and each site's mean share in clone 0."""
    total, means = 0.0, np.zeros(len(phase))
    for haplotypes in product((1, -1), repeat=len(phase)):
        weight, last, shares = 1.0, 0, []
        for site, h in enumerate(haplotypes):
            weight *= (1 + link[site] * last * h * phase[site]) / 2
            last = h * phase[site] or last
            terms = []
            for prior, p in classes(genotypes, h):
                for theta, (alt, ref) in zip(thetas, reads[:, :, site], strict=True):
                    prior *= p(theta) ** alt * (1 - p(theta)) ** ref
                terms.append((prior, p(thetas[0])))
            likelihoods, values = np.array(terms).T
            weight *= likelihoods.sum()
            shares.append(likelihoods @ values / likelihoods.sum())
        total, means = total + weight, means + weight * np.array(shares)
    return np.log(total), means / total
