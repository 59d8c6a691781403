"""What the page needs to give any gene's state in each clone. `assets/genes.js` searches it."""

from dataclasses import dataclass

import numpy as np

from caisc_engine.copy_number.profile import CloneProfile
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.loci import Loci
from caisc_engine.genome import gene_table
from caisc_engine.report.account import Finding
from caisc_engine.report.packing import Rounded
from caisc_engine.report.view import View
from caisc_engine.results.clones import Clone, State


@dataclass(frozen=True)
class CloneGenes:
    name: str
    colour: str
    ploidy: float | None
    copies: Rounded
    """(genes,) as in `gene_copy_number.tsv`."""
    event: Ints
    """(genes,) the one of `events` that the gene lies in, or -1."""
    events: list[tuple[State, str, str]]
    """State, kind and label."""


@dataclass(frozen=True)
class GeneIndex:
    names: list[str]
    """For each gene, its symbol and then its other names, between tabs."""
    window: Ints
    """(genes,) the nearest column of the heatmap; -1 on a chromosome that it lacks."""
    clones: list[CloneGenes]
    counted: bool
    """Whether copies are counted, and not estimated from a ratio."""


def gene_index(view: View) -> GeneIndex | None:
    if not view.cell_profiles or not (sources := _sources(view)):
        return None
    windows, places = view.cell_profiles.loci, [loci for _, loci in sources]
    clones = []
    for clone, profile in zip(view.result.clones, view.analysis.description.profiles, strict=True):
        states = [_states(clone, profile, loci) for loci in places]
        copies, event = (np.concatenate(each) for each in zip(*states, strict=True))
        events = [(x.state, Finding.of(x).kind, x.label) for x in clone.events]
        name, colour = view.clones.names[clone.id], view.clones.colours[clone.id]
        clones.append(CloneGenes(name, colour, clone.ploidy, Rounded(copies, 0.05), event, events))
    return GeneIndex(
        [name for names, _ in sources for name in names],
        np.concatenate([windows.nearest(loci) for loci in places]),
        clones,
        view.in_copies,
    )


def _sources(view: View) -> list[tuple[list[str], Loci]]:
    """The user's genes, where the user placed them, then the built-in genes that they lack."""
    assert view.cell_profiles
    windows, sources, own = view.cell_profiles.windows, [], list[tuple[str, ...]]()
    if expression := view.sample.expression:
        symbols = expression.symbols or expression.genes
        own = [(symbols[x], expression.genes[x]) for x in expression.placed.tolist()]
        sources.append((list(map(_joined, own)), expression.loci))
    elif windows.names:
        own = [(name,) for name in windows.names]
        sources.append((list(map(_joined, own)), windows.features))
    if view.sample.genome:
        table, known = gene_table(view.sample.genome), {name for each in own for name in each}
        rows = np.flatnonzero([symbol not in known for symbol in table.symbols])
        names = [_joined((table.symbols[x], table.former_symbols[x])) for x in rows.tolist()]
        sources.append((names, table.loci.take(rows)))
    return sources


def _joined(names: tuple[str, ...]) -> str:
    return "\t".join(dict.fromkeys(filter(None, names)))


def _states(clone: Clone, profile: CloneProfile | None, genes: Loci) -> tuple[Floats, Ints]:
    """Each gene's copies, and the event that holds the segment from which they come."""
    if not profile:
        return np.full(len(genes), np.nan), np.full(len(genes), -1)
    segments, event = profile.loci, np.full(len(profile.loci) + 1, -1)
    for number, each in enumerate(clone.events):
        here = segments.chrom == segments.chromosomes.index(each.chrom)
        event[:-1][here & (each.start <= segments.start) & (segments.end <= each.end)] = number
    return profile.copies_at(genes), event[profile.segments_at(genes)]
