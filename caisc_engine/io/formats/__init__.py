"""One module for each file format, and the formats that each input accepts."""

_TABLE = ["table (tab, comma, semicolon or spaces; plain or gzip)", "xlsx"]
_COUNTS = [*_TABLE, "Matrix Market (VarTrix)"]

FORMATS: dict[str, list[str]] = {
    "alt": _COUNTS,
    "depth": _COUNTS,
    "ref": _COUNTS,
    "genotype": _COUNTS,
    "variants": ["VCF (plain or bgzip)", "BCF", "cellsnp-lite folder (zip or tar)", "DENDRO .rda"],
    "expression": [*_TABLE, "10x folder (zip or tar)", "10x .h5", ".h5ad"],
    "gene_order": [*_TABLE, "GTF"],
    "annotations": _TABLE,
    "cnv_profiles": _TABLE,
    "bins": [*_TABLE, "bedtools multicov", "Ginkgo counts and bins (zip or tar)", ".h5ad"],
    "gc": _TABLE,
    "ploidy": _TABLE,
    "snv_distance": _TABLE,
    "cnv_distance": _TABLE,
    "dna_distance": _TABLE,
    "labels": _TABLE,
    "cell_names": _TABLE,
    "gene_sets": ["GMT"],
}
