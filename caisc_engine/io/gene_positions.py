"""Giving genes their positions: from `gene_order`, from an .h5ad, or from the built-in tables."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.loci import Loci
from caisc_engine.genome import assembly, gene_table
from caisc_engine.genome.assembly import ensembl_id
from caisc_engine.io.gene_order import GeneOrder
from caisc_engine.io.source import Source, examples
from caisc_engine.model import Genome
from caisc_engine.results.inputs import GeneReport

_MONTH = "(jan|feb|m[aä]r|apr|may|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
_DATE = re.compile(
    rf"\d\d?[-/. ]+{_MONTH}([-/. ]\d+)?|{_MONTH}[-/. ]\d\d"
    r"|\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d+",
    re.IGNORECASE,
)
_NAME_KINDS = {
    r"ENSG\d": "human Ensembl ids",
    r"ENSMUSG\d": "mouse Ensembl ids",
    r"ENS[A-Z]*T\d|[NX][MR]_\d": "transcript ids, which must be summed by gene",
    r"ENS[A-Z]+G\d": "Ensembl ids of a species that is neither human nor mouse",
    r"\d+$": "Entrez ids or row numbers",
    r"[ACGT]{12}": "cell barcodes",
    r"[A-Z][A-Z\d.-]+$": "human symbols",
    r"[A-Z][a-z]": "mouse symbols",
    r"[a-z]": "lower-case symbols, as of zebrafish",
}
LEAST_SHARE = 0.2

Origin = Literal["gene_order", "h5ad", "built-in"]


@dataclass(frozen=True)
class Placement:
    placed: Ints
    loci: Loci
    genome: Genome | None
    report: GeneReport
    table_names: list[str]
    """The genes that had a position to give."""

    def is_enough(self) -> bool:
        genes = self.report.placed + self.report.dropped
        return len(self.placed) >= max(LEAST_SHARE * min(genes, len(self.table_names)), 1)


def place_genes(
    names: list[list[str]],
    order: GeneOrder | None,
    origin: Origin,
    genome: Genome | None,
    totals: Callable[[], Floats],
) -> Placement:
    """Place genes by whichever of their lists of `names` matches best.

    Of genes that share a position's name, that with the highest of `totals()` is placed.
    """
    in_order: Ints
    if order is None:
        genome = genome or next(filter(None, map(assembly.from_gene_names, names)), None)
        table = gene_table(genome or "hg38")
        rows = _builtin_rows(names, table.rows)
        in_order, loci, table_names = np.arange(len(table.ids)), table.loci, table.symbols
    else:
        in_order, loci = order.positions.sorted()
        table_names = order.names[0]
        rows = np.arange(len(names[0])) if origin == "h5ad" else _user_rows(names, order, in_order)
    ranks = np.full(len(table_names) + 1, -1)  # The last serves the row -1.
    ranks[in_order] = np.arange(len(in_order))
    ranks = ranks[rows]
    placed = _best_of_duplicates(ranks, totals)
    loci = loci.take(ranks[placed])
    if order is not None and genome is None and len(placed):
        placed_names = ([column[gene] for gene in placed.tolist()] for column in names)
        genomes = (assembly.from_gene_positions(column, loci) for column in placed_names)
        genome = next(filter(None, genomes), None) or assembly.from_extent(loci)
    return Placement(placed, loci, genome, _report(names[0], ranks, placed, origin), table_names)


def _rows(names: Sequence[str], index: Mapping[str, int]) -> Ints:
    """Each name's row, or -1: exactly, by its bare Ensembl id, or with R's dots for dashes."""

    def repaired(name: str) -> int:
        return index.get(ensembl_id(name) or name.replace(".", "-"), -1)

    return np.array([index[name] if name in index else repaired(name) for name in names], np.intp)


def _builtin_rows(names: list[list[str]], index: Mapping[str, int]) -> Ints:
    best, *others = sorted((_rows(column, index) for column in names), key=lambda r: np.sum(r < 0))
    for rows in others:
        both = (best >= 0) & (rows >= 0)
        if np.sum(best[both] == rows[both]) > 0.9 * both.sum():
            best = np.where((best < 0) & ~np.isin(rows, best), rows, best)
    return best


def _user_rows(names: list[list[str]], order: GeneOrder, usable: Ints) -> Ints:
    """A gene that the table lists twice takes its first position on a chromosome."""
    backwards = np.sort(usable)[::-1].tolist()
    best = np.full(len(names[0]), -1)
    for listed in order.names:
        index = {ensembl_id(listed[row]) or listed[row]: row for row in backwards}
        index.update({listed[row]: row for row in backwards})
        index.pop("", None)
        for column in names:
            rows = _rows(column, index)
            best = rows if np.sum(rows >= 0) > np.sum(best >= 0) else best
    return best


def _best_of_duplicates(ranks: Ints, totals: Callable[[], Floats]) -> Ints:
    found = np.flatnonzero(ranks >= 0)
    if len(np.unique(ranks[found])) < len(found):
        found = found[np.argsort(-totals()[found], kind="stable")]
    return found[np.unique(ranks[found], return_index=True)[1]]


def _report(genes: list[str], ranks: Ints, placed: Ints, origin: Origin) -> GeneReport:
    unknown = [genes[gene] for gene in np.flatnonzero(ranks < 0)]
    return GeneReport(
        positions_from=origin,
        placed=len(placed),
        dropped=len(genes) - len(placed),
        duplicates=len(genes) - len(placed) - len(unknown),
        dates=list(filter(_DATE.fullmatch, unknown))[:100],
        dropped_examples=unknown[:10],
    )


def too_few_placed(source: Source, genes: list[str], placement: Placement) -> Exception:
    if placement.report.positions_from == "built-in":
        table = f"the built-in {placement.genome or 'hg38, hg19 or mm10'} table"
        fix = "Use symbols or Ensembl gene ids of the right `genome`, or give `gene_order`."
    else:
        table = f"`gene_order`, which has {_kind(placement.table_names)}"
        fix = "Give a `gene_order` with the same names, or leave it out for the built-in positions."
    return source.error(
        "genes_not_placed",
        f"Only {len(placement.placed):,} of {len(genes):,} genes are in {table}. The matrix has "
        f"{_kind(genes)}. {fix}",
    )


def _kind(names: list[str]) -> str:
    sampled = names[:: len(names) // 200 + 1]
    kinds = (
        kind
        for pattern, kind in _NAME_KINDS.items()
        if 2 * sum(bool(re.match(pattern, name)) for name in sampled) > len(sampled)
    )
    return f"{next(kinds, 'names of no known kind')} ({examples(names)})"


def looks_like_gene(order: GeneOrder | None) -> Callable[[str], bool]:
    """A test of a name, which loads the built-in table only if there is no `gene_order`."""
    if order is not None:
        return {name for names in order.names for name in names}.__contains__
    return lambda name: bool(ensembl_id(name)) or name.upper() in gene_table("hg38").rows


def symbols_of(genes: list[str], other_names: list[str] | None) -> list[str] | None:
    """A symbol for each gene if `genes` are ids: the file's own, or else the built-in one."""
    sampled = genes[:: len(genes) // 200 + 1]
    if other_names and any(other_names):
        others = other_names[:: len(genes) // 200 + 1]
        if sum(map(bool, map(ensembl_id, others))) <= sum(map(bool, map(ensembl_id, sampled))):
            return [name or gene for gene, name in zip(genes, other_names, strict=True)]
    if 2 * sum(map(bool, map(ensembl_id, sampled))) < len(sampled):
        return None
    if not (genome := assembly.from_gene_names(genes)):
        return None
    table = gene_table(genome)
    rows = _rows(genes, table.rows).tolist()
    return [g if row < 0 else table.symbols[row] for g, row in zip(genes, rows, strict=True)]
