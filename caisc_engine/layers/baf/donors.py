"""Which groups of cells come from different people.

Two clones differ in heterozygosity along whole segments. Two people differ site by site: at many
sites only one of them is heterozygous, and from one such site to the next it is often the other.
"""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.loci import Loci

# Conventional: the reads that give a site a genotype, and the rarer allele's share of them above
# which it is heterozygous and below which it is homozygous.
_READS, _HETEROZYGOUS, _HOMOZYGOUS = 8, 0.2, 0.05
# Tuned: between people, over these shares of heterozygous sites are so in one alone, and of those
# are followed by one of the other's.
_ONE_SIDED, _SWITCHING = 0.25, 0.25
# Conventional: the fewest sites that can tell, and the bases within which two share a haplotype.
_FEWEST_SITES, _LINKED = 30, 100_000


def individuals(sums: Floats, loci: Loci) -> Ints:
    """(groups,) from 0, from (groups, 2, sites) reads. One too shallow to tell joins the first."""
    depth = sums.sum(axis=1)
    rarer = np.where(depth >= _READS, sums.min(axis=1) / np.maximum(depth, 1), np.nan)
    both, one = rarer > _HETEROZYGOUS, rarer < _HOMOZYGOUS
    same, other = np.zeros((2, len(sums), len(sums)), bool)
    for a, b in combinations(range(len(sums)), 2):
        sided = np.flatnonzero((both[a] & one[b]) | (one[a] & both[b]))
        shared = np.sum(both[a] & both[b])
        switches = np.diff(both[a, sided])[np.diff(loci.start[sided]) > _LINKED]
        if len(sided) < _ONE_SIDED * (len(sided) + shared):
            same[a, b] = shared >= _FEWEST_SITES
        elif len(switches) >= _FEWEST_SITES:
            other[a, b] = switches.mean() > _SWITCHING
            same[a, b] = not other[a, b]
    person = connected_components(same, directed=False)[1]
    told = np.isin(person, person[(other | other.T).any(axis=0)])
    first = person[told.argmax()]
    return np.unique(np.where(told, person, first), return_inverse=True)[1]
