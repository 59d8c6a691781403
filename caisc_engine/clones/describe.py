"""From the layers' findings to what each clone is: call, events, markers, ancestry, expression."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from caisc_engine.clones.differential import GeneTests, compare_clones
from caisc_engine.clones.tree import build_tree
from caisc_engine.clones.variants import VariantChanges, VariantHistory
from caisc_engine.clustering.assignment import Assignment
from caisc_engine.copy_number import calls
from caisc_engine.copy_number.events import list_events
from caisc_engine.copy_number.profile import (
    UNPLACED,
    CellProfiles,
    CloneProfile,
    CopyNumber,
    choose_sources,
)
from caisc_engine.core.arrays import Ints
from caisc_engine.layers.base import CloneGenotypes, Findings, Job, Layer
from caisc_engine.results.clones import (
    Call,
    Change,
    Clone,
    CloneTree,
    DifferentialExpression,
)


@dataclass
class Description:
    clones: list[Clone]
    findings: Findings
    """Those of all layers together."""
    calls: list[Call | None]
    """Per cell, following the cell table."""
    profiles: list[CloneProfile | None] = field(default_factory=list)
    """Per clone, unless copy number is unmeasured or has no positions."""
    cell_profiles: CellProfiles | None = None
    tree: CloneTree | None = None
    variants: VariantHistory | None = None
    differential_expression: DifferentialExpression | None = None
    gene_tables: list[GeneTests] = field(default_factory=list)


def describe_clones(layers: Sequence[Layer], assignment: Assignment, job: Job) -> Description:
    by_layer = [layer.describe(assignment) for layer in layers]
    given = [(each.name, getattr(own, each.name)) for own in by_layer for each in fields(own)]
    findings = Findings(**{name: value for name, value in given if value is not None})
    sizes = np.bincount(assignment.clone)[1:].tolist()
    clones = [Clone(id=number, size=size) for number, size in enumerate(sizes, 1)]
    unmeasured: Call | None = "uncertain" if any(x.measures_copy_number for x in layers) else None
    description = Description(clones, findings, [unmeasured] * len(job.cells))

    # DNA measures copy number directly, and is the last layer: later sources count first.
    sources = [own.copy_number for own in by_layer if own.copy_number]
    chosen = choose_sources(sources, assignment.clone, len(clones)) if sources else np.empty(0, int)
    if sources:
        _add_calls(description, sources, assignment, job)
        _add_events(description, sources, chosen, job)
    if (genotypes := findings.genotypes) or sources:
        description.tree, description.variants = _tree(clones, genotypes, sources, chosen)
    if genotypes and (history := description.variants):
        genotypes.posterior[:] = history.informed(genotypes.posterior)
        for clone in clones:
            history.add_markers(clone, genotypes, job.sample.genome)
    if findings.expression and job.params.compare != "none":
        description.differential_expression, description.gene_tables = compare_clones(
            *findings.expression,
            clones,
            description.tree,
            job.sample.gene_sets,
            job.params,
            job.journal,
        )
    return description


def _add_calls(
    description: Description, sources: list[CopyNumber], assignment: Assignment, job: Job
) -> None:
    """A reference cell is diploid on the user's word, and uncertain if its data say otherwise."""
    cells = job.cells
    codes, measured = np.full(len(cells), calls.UNCERTAIN), np.zeros(len(cells), bool)
    burden = cells.qc["burden"] = np.full(len(cells), np.nan)
    for source in sources:
        codes[source.rows], measured[source.rows] = source.calls, True
        burden[source.rows] = source.burden
    verdict = calls.majority(codes[measured], assignment.clone[measured], assignment.k)
    for clone, call in zip(description.clones, verdict.tolist(), strict=True):
        clone.call = calls.NAMES[call]

    named = cells.is_reference & measured
    doubted = named & (codes == calls.ANEUPLOID)
    codes = np.select([doubted, named], [calls.UNCERTAIN, calls.DIPLOID], codes)
    if doubted.any():
        job.journal.warn(
            "aneuploid_reference",
            f"{doubted.sum()} of the {named.sum()} reference cells look aneuploid, such as "
            f"{min(cells.names_of(np.flatnonzero(doubted)))!r}; their call is `uncertain`. Check "
            "`annotations`.",
        )
    description.calls = [calls.NAMES[code] for code in codes.tolist()]


def _add_events(
    description: Description, sources: list[CopyNumber], chosen: Ints, job: Job
) -> None:
    clones = description.clones
    profiles = [sources[at].clones[row] if at >= 0 else None for row, at in enumerate(chosen)]
    for clone, profile in zip(clones, profiles, strict=True):
        if profile:
            clone.burden, clone.baseline = round(profile.burden, 4), profile.baseline
            clone.ploidy = profile.ploidy and round(profile.ploidy, 2)
    if any(clone.baseline == "sample" for clone in clones):
        job.journal.warn(
            "relative_to_sample",
            "The copy-number layer has no normal cells, named or found, so gains and losses are "
            "relative to the sample: what all clones share is not seen, and every cell's call is "
            "`uncertain`. Name normal cells in `reference_groups` if it holds any.",
        )
    placed = [source.windows.features.chromosomes != (UNPLACED,) for source in sources]
    if not all(placed[at] for at in chosen if at >= 0):
        job.journal.warn(
            "no_positions",
            "The features of `cnv_profiles` have no positions, so the clones' events are not "
            "listed. Give `gene_order`.",
        )
    if any(placed):
        description.profiles = [
            x if placed[at] else None for x, at in zip(profiles, chosen, strict=True)
        ]
        shown = [source for source, known in zip(sources, placed, strict=True) if known]
        description.cell_profiles = CellProfiles.of(shown, len(job.cells))
        tumours = np.array([clone.call != "diploid" for clone in clones])
        events = list_events(description.profiles, tumours, job.sample.genome)
        for clone, own in zip(clones, events, strict=True):
            clone.events = own


def _tree(
    clones: list[Clone], genotypes: CloneGenotypes | None, sources: list[CopyNumber], chosen: Ints
) -> tuple[CloneTree, VariantHistory]:
    nothing = np.empty((len(clones), 0))
    variants = (
        VariantChanges.of(genotypes, clones) if genotypes else VariantChanges.gains([], nothing)
    )
    used = [(chosen == at, *sources[at].changes()) for at in np.unique(chosen[chosen >= 0])]
    offsets = np.cumsum([0, *(own.shape[1] for _, own, _ in used)])

    def name_events(some: Ints) -> list[Change]:
        return [
            change
            for (_, _, name), first, stop in zip(used, offsets, offsets[1:], strict=False)
            for change in name(some[(first <= some) & (some < stop)] - first)
        ]

    evidence = np.hstack([nothing, *(own * speaks[:, None] for speaks, own, _ in used)])
    return build_tree(variants, evidence, name_events)
