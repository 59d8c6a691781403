"""Genes that are switched together in blocks, and so mimic a gain or a loss."""

import re

import numpy as np

from caisc_engine.core.arrays import Bools
from caisc_engine.core.loci import Loci
from caisc_engine.genome import species
from caisc_engine.model import Genome

_NAME = re.compile(
    r"HLA-|H2-[ABDEKMOQT]|IG[HKL][VDJC]\d|IGH[ADEGM]\d?$|IGKC$|TR[ABGD][VJC]\d", re.I
)

# On 19q these lie in blocks, which share their heterochromatin, with other genes among them.
_ZINC_FINGER = re.compile(r"ZNF\d|ZSCAN\d|ZFP\d")
_CENTROMERE_19 = 26e6

# In Mb: the extended MHC with its histone genes; the heavy, kappa and lambda chains; and in humans
# the zinc fingers of 19p12. The ranges span both assemblies of each species.
_HUMAN = (
    ("chr6", 25.7, 33.5),
    ("chr14", 105.5, 107.4),
    ("chr2", 88.8, 90.3),
    ("chr22", 22.0, 23.3),
    ("chr19", 19.6, 24.4),
)
_MOUSE = (
    ("chr17", 33.8, 37.9),
    ("chr12", 113.2, 116.1),
    ("chr6", 67.5, 70.8),
    ("chr16", 18.8, 19.3),
)


def in_gene_blocks(loci: Loci, symbols: list[str], genome: Genome | None) -> Bools:
    """(genes,) by symbol, and by position too, since the genes may go by ids."""
    inside = np.array(list(map(_NAME.match, symbols)), dtype=bool)
    if "chr19" in loci.chromosomes:
        on_19q = (loci.chrom == loci.chromosomes.index("chr19")) & (loci.start > _CENTROMERE_19)
        for gene in np.flatnonzero(on_19q).tolist():
            inside[gene] |= bool(_ZINC_FINGER.match(symbols[gene]))
    for chrom, start, end in _MOUSE if genome and species(genome) == "mouse" else _HUMAN:
        if chrom in loci.chromosomes:
            here = loci.chrom == loci.chromosomes.index(chrom)
            inside |= here & (loci.start >= start * 1e6) & (loci.start <= end * 1e6)
    return inside
