"""From cluster numbers to biology: events, calls, genotypes, the tree, and expression."""

import numpy as np

from caisc_engine.clones import calls, from_ratios
from caisc_engine.clones.assessment import Assessment
from caisc_engine.clones.biology import CloneBiology, CloneGenotypes
from caisc_engine.clones.differential import compare_clones
from caisc_engine.clones.events import Namer, list_events
from caisc_engine.clones.expression_track import ExpressionTrack
from caisc_engine.clones.genotypes import genotype_clones, top_markers
from caisc_engine.clones.landscape import lay_out
from caisc_engine.clones.profile_track import UNPLACED, ProfileTrack
from caisc_engine.clones.stretches import find_stretches
from caisc_engine.clones.track import Track
from caisc_engine.clones.tree import build_tree
from caisc_engine.clustering.outcome import Clustering
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.journal import Journal
from caisc_engine.core.sample import Sample
from caisc_engine.dna.fits import CopyNumber
from caisc_engine.params import Params
from caisc_engine.results.clones import Call, Clone, CloneTree


def describe_clones(
    sample: Sample,
    clustering: Clustering,
    copy_number: CopyNumber | None,
    params: Params,
    journal: Journal,
) -> CloneBiology:
    clones = _bare_clones(clustering)
    biology = CloneBiology(clones, _unmeasured_calls(sample))

    # DNA measures copy number directly, so it comes before expression.
    from_bins = _assess_dna(sample, clustering, copy_number)
    from_genes = None
    if from_bins is None or np.delete(clustering.clone, from_bins.cells).any():
        from_genes = _assess_genes(sample, clustering)
    if assessment := from_bins or from_genes:
        verdict = _add_calls(biology, [from_genes, from_bins], sample, clustering, journal)
        _add_events(biology, assessment, verdict, sample, clustering, journal)

    if alleles := sample.alleles:
        clone = clustering.clone[sample.index(alleles.cells)]
        genotypes = genotype_clones(alleles, clone, sample.is_reference(alleles.cells), len(clones))
        for row, each in enumerate(clones):
            each.marker_count = int(genotypes.marker[row].sum())
            each.markers = top_markers(genotypes, row)
        biology.genotypes = genotypes

    if assessment or biology.genotypes:
        biology.tree = _tree(clones, biology.genotypes, assessment, sample)

    if (expression := sample.expression) and params.compare != "none":
        clone = clustering.clone[sample.index(expression.cells)]
        biology.differential_expression, biology.gene_tables = compare_clones(
            expression, clone, clones, biology.tree, sample.gene_sets, params, journal
        )
    return biology


def _bare_clones(clustering: Clustering) -> list[Clone]:
    stability = clustering.stability
    return [
        Clone(id=row + 1, size=size, stability=None if stability is None else stability[row])
        for row, size in enumerate(np.bincount(clustering.clone)[1:].tolist())
    ]


def _unmeasured_calls(sample: Sample) -> list[Call | None]:
    has_layer = sample.bins or sample.expression or sample.profiles
    return ["uncertain" if has_layer else None] * len(sample.cells)


def _assess_dna(
    sample: Sample, clustering: Clustering, copy_number: CopyNumber | None
) -> Assessment | None:
    if copy_number is None:
        return None
    from caisc_engine.clones import from_dna

    return from_dna.assess(copy_number, sample, clustering)


def _assess_genes(sample: Sample, clustering: Clustering) -> Assessment | None:
    usable = np.array([status != "low_quality" for status in clustering.status])
    track: Track | None = None
    if expression := sample.expression:
        track = ExpressionTrack.of(
            expression, usable[sample.index(expression.cells)], sample.genome
        )
    elif profiles := sample.profiles:
        clone = np.where(usable, clustering.clone, -1)[sample.index(profiles.cells)]
        track = ProfileTrack.of(profiles, clone, sample.genome)
    return from_ratios.assess(track, sample, clustering) if track else None


def _add_calls(
    biology: CloneBiology,
    assessments: list[Assessment | None],
    sample: Sample,
    clustering: Clustering,
    journal: Journal,
) -> Ints:
    """Call the cells, each by the last assessment that has it. Returns the (k,) clones' calls."""
    codes, measured = np.full(len(sample.cells), calls.UNCERTAIN), np.zeros(len(sample.cells), bool)
    for each in filter(None, assessments):
        codes[each.cells], measured[each.cells] = each.calls, True
    biology.calls = _cell_calls(codes, measured, sample, journal)
    verdict = calls.majority(codes[measured], clustering.clone[measured], clustering.k)
    for clone, call in zip(biology.clones, verdict.tolist(), strict=True):
        clone.call = calls.NAMES[call]
    return verdict


def _add_events(
    biology: CloneBiology,
    assessment: Assessment,
    verdict: Ints,
    sample: Sample,
    clustering: Clustering,
    journal: Journal,
) -> None:
    karyotypes, cells = assessment.karyotypes, assessment.cells
    biology.figures["burden"] = np.full(len(sample.cells), np.nan)
    biology.figures["burden"][cells] = assessment.burden.astype(float).round(4)

    measured = np.bincount(clustering.clone[cells], minlength=clustering.k + 1)[1:] > 0
    burden = karyotypes.segments.expand(karyotypes.steps != 0).mean(axis=1)
    for clone, seen, share in zip(biology.clones, measured, burden, strict=True):
        clone.burden = round(float(share), 4) if seen else None
        clone.baseline = assessment.baseline
    if assessment.baseline == "sample":
        journal.warn(
            "relative_to_sample",
            "The copy-number layer has no normal cells, named or found, so gains and losses are "
            "relative to the sample: what all clones share is not seen, and every cell's call is "
            "`uncertain`. Name normal cells in `reference_groups` if it holds any.",
        )
    if karyotypes.layout.loci.chromosomes == (UNPLACED,):
        journal.warn(
            "no_positions",
            "The features of `cnv_profiles` have no positions, so the clones' events are not "
            "listed. Give `gene_order`.",
        )
        return
    namer = Namer(karyotypes.layout.loci, sample.genome)
    tumours = measured & (verdict != calls.DIPLOID)
    events = list_events(karyotypes, namer, tumours, assessment.copies)
    for clone, own in zip(biology.clones, events, strict=True):
        clone.events = own
    biology.landscape = lay_out(assessment, len(sample.cells))


def _cell_calls(
    codes: Ints, measured: Bools, sample: Sample, journal: Journal
) -> list[Call | None]:
    """A reference cell is diploid on the user's word, and uncertain if its data say otherwise."""
    named = sample.is_reference(sample.cells) & measured
    doubted = named & (codes == calls.ANEUPLOID)
    codes = np.select([doubted, named], [calls.UNCERTAIN, calls.DIPLOID], codes)
    if doubted.any():
        example = min(sample.cells[cell] for cell in np.flatnonzero(doubted))
        journal.warn(
            "aneuploid_reference",
            f"{doubted.sum()} of the {named.sum()} reference cells look aneuploid, such as "
            f"{example!r}; their call is `uncertain`. Check `annotations`.",
        )
    return [calls.NAMES[code] for code in codes.tolist()]


def _tree(
    clones: list[Clone],
    genotypes: CloneGenotypes | None,
    assessment: Assessment | None,
    sample: Sample,
) -> CloneTree:
    variants, evidence = (
        _somatic(genotypes, clones) if genotypes else ([], np.empty((len(clones), 0)))
    )
    if assessment is None:
        return build_tree(variants, evidence, lambda _: [])
    stretches = find_stretches(assessment.karyotypes, assessment.copies)
    namer = Namer(assessment.karyotypes.layout.loci, sample.genome)
    evidence = np.hstack([evidence, stretches.evidence])
    return build_tree(variants, evidence, lambda chosen: stretches.merged(chosen, namer))


def _somatic(genotypes: CloneGenotypes, clones: list[Clone]) -> tuple[list[str], Floats]:
    """The variants that normal cells, named or found, do not carry; and their evidence."""
    germline = genotypes.germline
    found = [clone.call == "diploid" and clone.baseline != "reference" for clone in clones]
    if any(found) and not all(found):
        germline = germline | (genotypes.posterior[found].min(axis=0) > 0.5)
    sites: Ints = np.flatnonzero(~germline)
    variants = [genotypes.variants[site] for site in sites.tolist()]
    return variants, genotypes.log_likelihood_ratio[:, sites]
