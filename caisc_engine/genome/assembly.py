"""Which assembly a set of gene names, gene positions or bins belongs to."""

from collections.abc import Sequence

import numpy as np

from caisc_engine.core.arrays import Ints
from caisc_engine.core.loci import Loci
from caisc_engine.genome import GENOMES, chromosome_lengths, gene_table
from caisc_engine.genome.gene_names import sampled
from caisc_engine.model import Genome

_USUAL_AND_OTHER: list[tuple[Genome, Genome]] = [("hg38", "hg19"), ("mm10", "mm39")]
_SAMPLED_GENES = 2000
_SAME_SPECIES = 0.1
_CLEAR_LEAD = 0.01
# Releases of one annotation move a gene's ends a little; a new assembly moves the gene.
_SAME_PLACE = 5000


def from_gene_names(names: Sequence[str]) -> tuple[Genome, Ints] | None:
    """The built-in table that knows most of these names, and each one's row in it or -1.

    Names tell the species, but hardly the assembly: hg19 needs a clear lead over hg38, and mm39
    over mm10. Empty names do not count.
    """
    named = list(filter(None, names))
    lead = _CLEAR_LEAD * len(named)
    for usual, other in _USUAL_AND_OTHER:
        if not named or np.mean(gene_table(usual).find(sampled(named)) >= 0) < _SAME_SPECIES:
            continue
        rows = gene_table(usual).find(names)
        unknown = [names[at] for at in np.flatnonzero(rows < 0).tolist() if names[at]]
        if len(unknown) > lead and np.sum(gene_table(other).find(unknown) >= 0) > lead:
            other_rows = gene_table(other).find(names)
            if np.sum(other_rows >= 0) > np.sum(rows >= 0) + lead:
                return other, other_rows
        return usual, rows
    return None


def from_gene_positions(names: Sequence[str], loci: Loci) -> Genome | None:
    """The assembly in which most of these genes stand where `loci` says."""
    step = len(names) // _SAMPLED_GENES + 1
    names = names[::step]
    shares: dict[Genome, float] = {}
    for genome in GENOMES:
        table = gene_table(genome)
        rows = table.find(names)
        known = np.flatnonzero(rows >= 0)
        theirs, ours = loci.take(known * step), table.loci.take(rows[known])
        gap = np.minimum(abs(theirs.start - ours.start), abs(theirs.end - ours.end))
        shares[genome] = np.sum(gap < _SAME_PLACE) / max(len(known), len(names) / 10, 1)
        if shares[genome] > 0.9:
            break
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] > 0.5 else None


def from_extent(loci: Loci) -> Genome | None:
    """The assembly whose chromosomes end where these features do, and never before them."""
    last = loci.boundaries()[1:] - 1
    names = [loci.chromosomes[code] for code in loci.chrom[last]]
    gaps: dict[Genome, float] = {}
    for genome in GENOMES:
        lengths = chromosome_lengths(genome)
        length = np.array([lengths.get(name, 0) for name in names])
        known = length > 0
        if known.sum() >= max(len(names) - 1, 3) and all(loci.start[last][known] <= length[known]):
            gaps[genome] = float(np.median(abs(loci.end[last][known] / length[known] - 1)))
    best = min(gaps, key=gaps.__getitem__, default=None)
    return best if best and gaps[best] < 0.02 else None
