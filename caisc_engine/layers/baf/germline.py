"""Germline SNPs that were given as `variants`.

Over a third of a person's SNPs are homozygous for the alternative allele. A somatic variant is so
only if every cell has it and has lost the other haplotype.
"""

import numpy as np

from caisc_engine.core.aggregate import sum_by_group
from caisc_engine.core.sample import AlleleCounts

# Conventional: the fewest sites worth a look, the reads that give one a genotype, and the shares
# of them above which it has the allele, and has no other.
_FEWEST_SITES, _READS, _CARRIED, _HOMOZYGOUS = 1000, 10, 0.1, 0.97
# Derived: between the shares of a germline list and a somatic one, with the sites to tell them.
_GERMLINE_SHARE, _FEWEST_HOMOZYGOUS = 0.25, 50


def mostly_germline(alleles: AlleleCounts) -> bool:
    if len(alleles.variants) < _FEWEST_SITES:
        return False
    everyone = np.zeros(len(alleles.cells), np.int64)
    alt, depth = (sum_by_group(x, everyone, 1)[0] for x in (alleles.alt_matrix(), alleles.depth))
    share = alt[depth >= _READS] / depth[depth >= _READS]
    homozygous, carried = np.sum(share > _HOMOZYGOUS), np.sum(share > _CARRIED)
    return bool(homozygous >= max(_GERMLINE_SHARE * carried, _FEWEST_HOMOZYGOUS))
