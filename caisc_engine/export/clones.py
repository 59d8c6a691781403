"""Tables of the clones' events, segments and genotypes."""

from pathlib import Path

import numpy as np

from caisc_engine.analysis import Analysis
from caisc_engine.clones.tree import clone_name
from caisc_engine.export.tables import Column, write_records, write_table
from caisc_engine.results.clones import Event


def write_events(analysis: Analysis, path: Path) -> None:
    records = (
        {"clone": clone.id, **dict(event), "baseline": clone.baseline}
        for clone in analysis.biology.clones
        for event in clone.events
    )
    write_records(path, ["clone", *Event.model_fields, "baseline"], records)


def write_segments(analysis: Analysis, path: Path) -> None:
    """IGV's SEG, with one track for each clone."""
    assert analysis.biology.landscape is not None
    segments = analysis.biology.landscape.segments
    columns: dict[str, Column] = {
        "ID": [clone_name(clone) for clone in segments.clone.tolist()],
        "chrom": segments.chrom,
        "loc.start": segments.start,
        "loc.end": segments.end,
        "num.mark": segments.features,
        "seg.mean": segments.log2_ratio.round(4),
    }
    write_table(path, columns)


def write_genotypes(analysis: Analysis, path: Path) -> None:
    genotypes = analysis.biology.genotypes
    assert genotypes is not None
    marked: list[list[str]] = [[] for _ in genotypes.variants]
    for row, site in np.argwhere(genotypes.marker).tolist():
        marked[site].append(str(row + 1))
    columns: dict[str, Column] = {
        "variant": genotypes.variants,
        "marks": [",".join(clones) or None for clones in marked],
        "germline": genotypes.germline,
    }
    for row, posterior in enumerate(genotypes.posterior):
        name = clone_name(row + 1)
        columns[f"{name}_alt"] = genotypes.alt[row].astype(np.int64)
        columns[f"{name}_depth"] = genotypes.depth[row].astype(np.int64)
        columns[f"{name}_posterior"] = posterior.round(4)
    write_table(path, columns)
