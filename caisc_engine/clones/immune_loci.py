"""Genes that are switched together in blocks, and so mimic a gain or a loss."""

import re

import numpy as np

from caisc_engine.arrays import Bools
from caisc_engine.loci import Loci
from caisc_engine.model import Genome

_NAME = re.compile(
    r"HLA-|H2-[ABDEKMOQT]|IG[HKL][VDJC]\d|IGH[ADEGM]\d?$|IGKC$|TR[ABGD][VJC]\d", re.I
)

# In Mb: the extended MHC with its histone genes, and the heavy, kappa and lambda chains. The human
# ranges span both hg19 and hg38.
_HUMAN = (
    ("chr6", 25.7, 33.5),
    ("chr14", 105.5, 107.4),
    ("chr2", 88.8, 90.3),
    ("chr22", 22.0, 23.3),
)
_MOUSE = (("chr17", 33.8, 37.6), ("chr12", 113.2, 116.1), ("chr6", 67.5, 70.8), ("chr16", 19, 19.3))


def in_immune_loci(loci: Loci, symbols: list[str], genome: Genome | None) -> Bools:
    """(genes,) by symbol, and by position too, since the genes may go by ids."""
    inside = np.array(list(map(_NAME.match, symbols)), dtype=bool)
    for chrom, start, end in _MOUSE if genome == "mm10" else _HUMAN:
        if chrom in loci.chromosomes:
            here = loci.chrom == loci.chromosomes.index(chrom)
            inside |= here & (loci.start >= start * 1e6) & (loci.start <= end * 1e6)
    return inside
