"""The counts and the cells' columns in a Seurat object or a SingleCellExperiment."""

from itertools import compress

from scipy.sparse import csr_array

from caisc_engine.io.formats.r_objects import EXPORT_ADVICE, RMatrix, RValue
from caisc_engine.io.matrix import Matrix, wanted_groups
from caisc_engine.io.source import examples, shown
from caisc_engine.io.text.dialect import heading
from caisc_engine.io.text.header import GENE_TITLES


def read_seurat(saved: RValue) -> Matrix:
    """The assay `RNA` is preferred to the active one, which is often corrected or integrated."""
    source = saved.source
    source.report.format = "Seurat object"
    assays = saved["assays"].named()
    name = "RNA" if "RNA" in assays else "".join(saved["active.assay"].strings())
    assay = assays.get(name, saved["assays"])
    layers = assay["layers"].named() or {slot: assay[slot] for slot in ("counts", "data")}
    if any(layer.startswith("counts.") for layer in layers) and "counts" not in layers:
        message = f"Its counts are split into {examples(layers)}. Save `JoinLayers(object)`."
        raise source.error("ambiguous_layer", message)
    layer, counts = _counts(saved, layers, ("counts", "data"), EXPORT_ADVICE)
    source.note(f"Counts are from {shown(layer)} of the assay {shown(name)}.")
    # Seurat 5 keeps the names apart, in tables of which cells and genes each layer has.
    cells = counts.columns or _members(assay["cells"], layer)
    genes = counts.rows or _members(assay["features"], layer)
    columns = saved["meta.data"].named()
    rows = {cell: row for row, cell in enumerate(saved["meta.data"].row_names())}

    def column(title: str) -> list[str]:
        values = columns[title].strings()
        return [values[rows[cell]] for cell in cells]

    groups = wanted_groups(source, "meta.data", list(columns), column)
    return Matrix(source, cells, genes, _by_cell(counts), groups=groups)


def read_experiment(saved: RValue) -> Matrix:
    source = saved.source
    source.report.format = "SingleCellExperiment"
    assays = saved["assays"]["data"]["listData"].named()
    advice = 'saveRDS(as(counts(object), "dgCMatrix"), "counts.rds")'
    layer, counts = _counts(saved, assays, ("counts", "tpm", "normcounts", "logcounts"), advice)
    source.note(f"Counts are from the assay {shown(layer)}.")
    ranges = saved["rowRanges"]
    names = saved["NAMES"] or ranges["partitioning"]["NAMES"] or ranges["ranges"]["NAMES"]
    described = (ranges or saved)["elementMetadata"]["listData"].named()
    symbols = (each.strings() for title, each in described.items() if heading(title) in GENE_TITLES)
    columns = saved["colData"]["listData"].named()
    return Matrix(
        source,
        saved["colData"]["rownames"].strings() or counts.columns,
        names.strings() or counts.rows,
        _by_cell(counts),
        next(symbols, None),
        groups=wanted_groups(source, "colData", list(columns), lambda x: columns[x].strings()),
    )


def _counts(
    saved: RValue, layers: dict[str, RValue], wanted: tuple[str, ...], advice: str
) -> tuple[str, RMatrix]:
    """The first of the wanted layers that is in the file itself, and not empty."""
    for name in wanted:
        if name in layers and layers[name].is_matrix():
            matrix = layers[name].matrix()
            if min(matrix.values.shape):
                return name, matrix
    message = f"Found no counts in this object. Export them in R with {advice}."
    raise saved.source.error("unsupported_format", message)


def _members(membership: RValue, layer: str) -> list[str]:
    table = membership.matrix()
    return list(compress(table.rows, table.values[table.columns.index(layer)]))


def _by_cell(counts: RMatrix) -> csr_array:
    return csr_array(counts.values, dtype="float32")
