"""The `segments` input: copy number that is known from DNA."""

import numpy as np

from caisc_engine.core.arrays import Floats
from caisc_engine.core.sample import Segments
from caisc_engine.io.source import examples, shown
from caisc_engine.io.text.dialect import as_number, heading
from caisc_engine.io.text.positions import PositionTable, read_positions
from caisc_engine.io.text.side_table import SideTable

_NAME_TITLES = ("clone", "cloneid", "cluster", "id", "sample", "sampleid")
_COPY_TITLES = ("copies", "copynumber", "cn", "totalcn", "tcn", "state")
_LOG2_TITLES = ("segmean", "segmentmean", "log2", "log2ratio", "logr")
_EXPECTED = "clone, chrom, start, end and copies, or those of a SEG file"
_MOST_CLONES = 100
# Conventional: a genome with fewer copies than this on average counts as diploid.
_TRIPLOID = 2.7
# Conventional: the bases that a whole profile of a mammal covers at least.
_GENOME = 2.3e9
# Conventional: a lost stretch still shows some RNA, and an amplicon far less than its copies.
_LOWEST, _HIGHEST = np.log(0.25), np.log(4)


def read_segments(table: SideTable) -> dict[str, Segments]:
    """By clone; a table that names none is one profile, `bulk`."""
    found, source = read_positions(table, _EXPECTED), table.source
    name, value, are_copies = _columns(found)
    names = np.array(["bulk"] * len(found.body.rows) if name is None else found.body.column(name))
    values = found.body.numbers(value, "copy number")
    for row in np.flatnonzero((values < 0) & are_copies).tolist():
        message = f"{values[row]:g} is no number of copies. Title log2 ratios `seg.mean`."
        raise source.error("bad_value", message, found.body.lines[row])
    order, loci = found.positions.sorted()
    known = np.isfinite(values[order])
    loci, names, values = loci.take(known), names[order][known], values[order][known]
    clones = sorted(set(names.tolist()))
    if not 0 < len(clones) <= _MOST_CLONES:
        message = f"It has segments of {len(clones):,} clones. Give 1 to {_MOST_CLONES}."
        raise source.error("bad_table", message)
    if skipped := len(found.body.rows) - len(values):
        source.warn(
            "segments_skipped", f"{skipped:,} rows have no value, or no position on a chromosome."
        )
    lengths = (loci.end - loci.start + 1) / len(clones)
    logs = _over_ploidy(values, lengths) if are_copies else values * np.log(2)
    segments = {
        clone: Segments(loci.take(names == clone), logs[names == clone].clip(_LOWEST, _HIGHEST))
        for clone in clones
    }
    for clone, own in segments.items():
        if ((own.loci.start[1:] < own.loci.end[:-1]) & (np.diff(own.loci.chrom) == 0)).any():
            message = f"Segments of {shown(clone)} overlap. Name each one's clone in a column."
            raise source.error("bad_table", message)
    source.note(f"Read {'copies' if are_copies else 'log2 ratios'} of {examples(clones, 12)}.")
    return segments


def _columns(found: PositionTable) -> tuple[int | None, int, bool]:
    """Those of the name and the value, and whether the values are copies."""
    titled = {heading(found.header[column]): column for column in found.others}
    name, copies, log2 = (
        next((titled[title] for title in titles if title in titled), None)
        for titles in (_NAME_TITLES, _COPY_TITLES, _LOG2_TITLES)
    )
    if (value := log2 if copies is None else copies) is not None:
        return name, value, copies is not None
    last = np.array([as_number(x) for x in found.body.column(len(found.header) - 1)])
    if any(found.header) or len(found.others) not in (1, 2) or (np.nan_to_num(last) % 1).any():
        message = f"Found no column titled `copies` or `seg.mean`. Give {_EXPECTED}."
        raise found.body.source.error("bad_table", message)
    return found.others[0] if len(found.others) == 2 else None, found.others[-1], True


def _over_ploidy(copies: Floats, lengths: Floats) -> Floats:
    """A table may list only the changes, so what it lacks of a genome has two copies."""
    mean = 2 + float((copies - 2) @ lengths) / max(lengths.sum(), _GENOME)
    return np.asarray(np.log(copies / (2 if mean < _TRIPLOID else round(mean)) + 1e-9))
