"""The user's gene positions: inferCNV's gene order file, a like table, BED, GTF or GFF3."""

from dataclasses import dataclass, replace

from caisc_engine.genome.chromosomes import Positions, ucsc_name
from caisc_engine.io.archive import single_file
from caisc_engine.io.formats.gtf import is_gtf, read_gtf
from caisc_engine.io.gene_identity import untagged
from caisc_engine.io.source import Source
from caisc_engine.io.text.dialect import counts_rows, heading
from caisc_engine.io.text.header import GENE_TITLES
from caisc_engine.io.text.positions import read_positions
from caisc_engine.io.text.side_table import read_side_table


@dataclass(frozen=True)
class GeneOrder:
    names: list[list[str]]
    """One or more names for each gene, such as ids and symbols."""
    positions: Positions


def read_gene_order(source: Source) -> GeneOrder:
    source = single_file(source)
    order = GeneOrder(*read_gtf(source)) if is_gtf(source) else _read_table(source)
    chromosomes = untagged(list(order.positions.chrom))
    order = replace(order, positions=replace(order.positions, chrom=chromosomes))
    if ucsc_name(chromosomes[0]).startswith("chrNC_"):
        message = "The chromosomes go by accession, so X and Y are taken for autosomes. Name them."
        source.warn("unnamed_chromosomes", message)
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
