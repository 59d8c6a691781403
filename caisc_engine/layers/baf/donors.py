"""Where two groups of cells have different genotypes, and whether they are different people.

Given each group's path, a site's reads are likelier with a class for each group than with one for
both, by

    R = 1 / sum_z P(z | first group) P(z | second group) / prior(z).

Clones differ along whole segments, which their paths explain, so R is high only at their somatic
variants. People differ site by site. With a share pi of sites whose classes are drawn apart, the
likelihood is prod (1 - pi + pi R).
"""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from caisc_engine.core.aggregate import renumber
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.layers.baf.genotypes import fit_genotypes
from caisc_engine.layers.baf.segments import find_paths
from caisc_engine.layers.baf.sites import SiteModel, class_prior, encode

# Conventional: pi between people, whose common alleles often agree, and within one person.
_UNRELATED, _SAME = 0.6, 0.05
# Conventional: the nats that settle which it is.
_SURE = 10.0


def compare_groups(sums: Floats, sites: SiteModel) -> tuple[Ints, Ints]:
    """From (groups, 2, sites) reads: each group's person, from 0, and the sites at which two
    groups of one person surely differ."""
    count, codes = len(sums), encode(sums)
    nats, highest = np.zeros((count, count)), np.zeros(codes.shape[1])
    if len(present := np.flatnonzero(codes.any(axis=1))) > 1:
        sites = fit_genotypes(sites, sums.sum(axis=0, keepdims=True))[0]
        paths = find_paths(sites, codes)
        root = np.sqrt(class_prior(sites.genotypes), dtype=np.float32)[sites.kind]
        classes = {x: sites.unlinked().posteriors(codes[[x]], paths[[x]]) / root for x in present}
        for a, b in combinations(present, 2):
            ratio = 1 / np.einsum("sz,sz->s", classes[a], classes[b], dtype=np.float64)
            nats[a, b] = np.log((1 + _UNRELATED * (ratio - 1)) / (1 + _SAME * (ratio - 1))).sum()
            highest = np.maximum(highest, ratio * (nats[a, b] < _SURE))
    # Bonferroni's bound, since a ratio over x has a chance of at most 1 / x.
    return _people(nats + nats.T), np.flatnonzero(highest > len(highest) * count**2)


def _people(nats: Floats) -> Ints:
    """One, unless some pair surely differs. Then a group joins the likeliest, if any is likely."""
    if nats.max() < _SURE:
        return np.zeros(len(nats), np.int64)
    same = (nats < -_SURE) | ((nats < 0) & (nats == nats.min(axis=0)))
    same[nats.argmax() // len(nats)] |= ~nats.any(axis=0)  # those with no reads
    return renumber(connected_components(same, directed=False)[1])
