"""The user's gene positions: inferCNV's gene order file, a like table, a BED file or a GTF."""

import re
from dataclasses import dataclass

import numpy as np

from caisc_engine.genome.chromosomes import Positions
from caisc_engine.io.archive import single_file
from caisc_engine.io.source import Source
from caisc_engine.io.text.dialect import counts_rows, heading
from caisc_engine.io.text.header import GENE_TITLES
from caisc_engine.io.text.positions import read_positions
from caisc_engine.io.text.side_table import read_side_table

_GTF_LINE = re.compile(rb"^#!genome|^##(format: gtf|gff)|^([^\t\n]*\t){8}[^\n]*gene_id", re.M)
_GTF_NAMES = (re.compile(r'gene_id[ =]"?([^";]+)'), re.compile(r'(?:gene_name|Name)[ =]"?([^";]+)'))


@dataclass(frozen=True)
class GeneOrder:
    names: list[list[str]]
    """One or more names for each gene, such as ids and symbols."""
    positions: Positions


def read_gene_order(source: Source) -> GeneOrder:
    source = single_file(source)
    is_gtf = source.kind == "text" and _GTF_LINE.search(source.head)
    order = _read_gtf(source) if is_gtf else _read_table(source)
    source.report.features = len(order.positions.chrom)
    return order


def _read_table(source: Source) -> GeneOrder:
    table = read_positions(read_side_table(source), "gene, chromosome, start, end")
    titled = [column for column in table.others if heading(table.header[column]) in GENE_TITLES]
    names = [table.body.column(column) for column in dict.fromkeys([*titled, *table.others[:3]])]
    if len(names) > 1 and counts_rows(names[0]):
        names = names[1:]
    if not names:
        raise source.error(
            "bad_table", "No column names the genes. Give gene, chromosome, start, end."
        )
    return GeneOrder(names, table.positions)


def _read_gtf(source: Source) -> GeneOrder:
    """Each gene's own record; in a file that has none, the span of its transcripts or exons."""
    source.report.format = "GTF"
    genes: dict[str, tuple[str, str, int, int]] = {}
    has_gene_records = False
    for line in source.lines():
        is_gene = b"\tgene\t" in line
        has_gene_records |= is_gene
        if line[:1] not in b"#" and (is_gene or not has_gene_records):
            _add_record(source, source.decode(line), genes)
            source.check_limit("max_features", len(genes), "genes")
    if not genes:
        raise source.error("empty_file", "The GTF has no record with a gene_id.")
    symbols, chrom, start, end = map(list, zip(*genes.values(), strict=True))
    return GeneOrder([list(genes), symbols], Positions(chrom, np.array(start), np.array(end)))


def _add_record(source: Source, line: str, genes: dict[str, tuple[str, str, int, int]]) -> None:
    fields = line.split("\t")
    if len(fields) < 9 or not all(field.isdecimal() and len(field) < 18 for field in fields[3:5]):
        raise source.damaged(f"this is no GTF record: {line[:80]!r}")
    gene, symbol = (pattern.search(fields[8]) for pattern in _GTF_NAMES)
    if gene:
        new = ((symbol or gene)[1], fields[0], int(fields[3]), int(fields[4]))
        old = genes.setdefault(gene[1], new)
        if old[1] == new[1]:
            genes[gene[1]] = (*old[:2], min(old[2], new[2]), max(old[3], new[3]))
