"""Gene sets in GMT format: a name, a description, then the genes, between tabs."""

from caisc_engine.io.formats.xlsx import as_text
from caisc_engine.io.source import Source, shown
from caisc_engine.io.text import dialect
from caisc_engine.io.text.side_table import read_lines


def read_gene_sets(source: Source) -> dict[str, list[str]]:
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(read_lines(as_text(source, "a GMT file")), 1):
        if dialect.is_blank(line) or line.startswith("#"):
            continue
        name, *rest = dialect.split(line, "\t")
        if len(rest) < 2:
            message = "Expected a set's name, a description and its genes, with tabs between them."
            raise source.error("bad_table", message, number)
        # Enrichr writes a weight after a comma.
        genes = list(dict.fromkeys(gene.partition(",")[0] for gene in rest[1:] if gene))
        if sets.setdefault(name, genes) != genes:
            raise source.error("bad_table", f"The set {shown(name)} occurs twice.", number)
    if not sets:
        raise source.error("empty_file", "The file is empty.")
    source.report.format, source.report.features = "GMT", len(sets)
    return sets
