"""Which cells and genes of an expression matrix can speak of copy number."""

from dataclasses import dataclass

import numpy as np

from caisc_engine.core.aggregate import gene_totals
from caisc_engine.core.arrays import Ints
from caisc_engine.core.loci import Loci
from caisc_engine.core.sample import Expression
from caisc_engine.errors import InputError
from caisc_engine.results.clones import Sex

FEWEST_COUNTS = 100
_FEWEST_CELLS = 3
FEWEST_GENES = 20
# A detected gene has about 2 to 6 UMIs, and dozens to hundreds of full-length reads or TPM.
_FULL_LENGTH_DEPTH = 12
# Conventional: Y's genes have over this share of a male's counts; XIST shows in this share of
# cells.
_Y_SHARE = 5e-5
_XIST_CELLS, _CELLS_FOR_SEX = 0.03, 500


@dataclass(frozen=True)
class GeneChoice:
    columns: Ints
    """The kept genes' columns, in genome order."""
    loci: Loci
    slot: Ints
    """(all genes,) int32 position among the kept genes; -1 for the others."""
    min_mean_expression: float


def autosomal_genes(expression: Expression) -> Ints:
    return expression.placed[expression.loci.autosomal()]


def infer_sex(expression: Expression, rows: Ints) -> Sex | None:
    """From the Y chromosome's genes, or else XIST, in the first of these cells."""
    sums, seen = gene_totals(expression.counts, rows[:_CELLS_FOR_SEX])
    loci, symbols = expression.loci, expression.names
    on_y = np.array(loci.chromosomes)[loci.chrom] == "chrY"
    xist = [gene for gene, symbol in enumerate(symbols) if symbol in ("XIST", "Xist")]
    xist = [gene for gene in xist if expression.host is None or not expression.host[gene]]
    if sums[expression.placed[on_y]].sum() > _Y_SHARE * sums.sum():
        return "male"
    return "female" if seen[xist].sum() > _XIST_CELLS * min(len(rows), _CELLS_FOR_SEX) else None


def choose_genes(expression: Expression, rows: Ints, min_mean: float | None) -> GeneChoice:
    """inferCNV's filter: autosomal genes that these cells express often and strongly enough."""
    counts = expression.counts
    if len(rows) < _FEWEST_CELLS:
        raise InputError(
            "too_few_cells",
            f"Copy number needs at least {_FEWEST_CELLS} cells with enough counts in genes that "
            f"have a position, and the sample has {len(rows)}.",
            input="expression",
        )
    sums, seen = gene_totals(expression.counts, rows)
    means = sums / len(rows)
    if min_mean is None:
        min_mean = 1.0 if sums.sum() > _FULL_LENGTH_DEPTH * seen.sum() else 0.1
    passing = (means >= min_mean) & (seen >= _FEWEST_CELLS)
    kept = passing[expression.placed] & expression.loci.autosomal()
    if kept.sum() < FEWEST_GENES:
        raise InputError(
            "too_few_genes",
            f"Only {kept.sum()} autosomal genes with a position have a mean of {min_mean:g} or "
            f"more; copy number needs at least {FEWEST_GENES}. Lower `min_mean_expression`, or "
            "give the unfiltered genes.",
            input="expression",
        )
    columns = expression.placed[kept]
    slot = np.full(counts.shape[1], -1, np.int32)
    slot[columns] = np.arange(len(columns))
    return GeneChoice(columns, expression.loci.take(kept), slot, min_mean)
