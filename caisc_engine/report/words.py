"""The answer in words, and the methods paragraph."""

from dataclasses import dataclass

import numpy as np

from caisc_engine.model import LAYER_TITLES
from caisc_engine.report.phrases import counted, layer_name, listed, longest_first, shortened
from caisc_engine.report.view import View
from caisc_engine.results.clones import Change, Clone
from caisc_engine.results.clustering import nearest_split

_MOST_EVENTS, _MOST_NAMES = 6, 2
_SURE_CELL = 0.95
_BASELINES = {
    "reference": "the reference cells",
    "found": "the normal cells found in the sample",
    "atlas": "the built-in atlas of normal cells",
    "absolute": "the neutral level",
    "sample": "the sample itself, as it has no known normal cells",
}


@dataclass(frozen=True)
class Portrait:
    """One clone's row of the opening table."""

    clone: Clone
    share: float
    events: list[Change]
    """The longest of those that not all tumour clones share."""
    more_events: int
    variants: str
    verdict: str
    grounds: str


@dataclass(frozen=True)
class Summary:
    headline: str
    sentences: list[str]
    portraits: list[Portrait]


def summary(view: View) -> Summary:
    result, assigned = view.result, sum(clone.size for clone in view.result.clones)
    sentences = [_census(view, assigned), _shared(view), _normal_clones(view), _certainty(view)]
    if result.ari:
        index = f"{result.ari.fused:.2f}"
        sentences.append(
            f"Agreement with your labels is {index}, where 1 is exact and 0 is chance."
        )
    return Summary(
        f"{counted(result.k, 'clone')} in {counted(assigned, 'cell')}",
        list(filter(None, sentences)),
        [_portrait(view, clone, assigned) for clone in result.clones],
    )


def _census(view: View, assigned: int) -> str:
    evidence = listed(LAYER_TITLES[layer] for layer in view.result.weights)
    references, aside = int((view.status == "reference").sum()), int(view.set_aside.sum())
    others = [
        f"{references:,} served as the normal reference" * (references > 0),
        f"{aside:,} {'was' if aside == 1 else 'were'} set aside" * (aside > 0),
    ]
    text = f"Cells were grouped by {evidence}."
    if assigned < len(view.status):
        text += f" Of {len(view.status):,} cells in all, {listed(filter(None, others))}."
    return text


def _normal_clones(view: View) -> str:
    normal = [clone.id for clone in view.result.clones if clone.call == "diploid"]
    if not normal:
        return ""
    subject = f"Clone {normal[0]} is" if len(normal) == 1 else f"Clones {listed(normal)} are"
    return f"{subject} diploid, and may be normal cells."


def _shared(view: View) -> str:
    if not (events := view.shared_events):
        return ""
    changes = listed((event.label for event in longest_first(events)), _MOST_EVENTS)
    carriers = events[0].clones
    if len(carriers) == 1:
        return f"Clone {carriers[0]} carries {changes}."
    everyone = len(carriers) == view.result.k
    return f"{'All clones' if everyone else f'Clones {listed(carriers)}'} share {changes}."


def _certainty(view: View) -> str:
    result, confidence = view.result, view.assignment.confidence
    rule = result.k_selection.rule if result.k_selection else "given"
    if rule == "evidence" and result.k == 1:
        return "No division into subclones is supported by the evidence."
    sentences = {
        "given": ["The number of clones was set by you."],
        "elbow": ["The number of clones is the elbow of the clustering's curve."],
        "gap": ["The number of clones is the gap statistic's choice."],
    }.get(rule, [])
    if confidence is None:
        return " ".join([*sentences, "The published method does not measure how sure it is."])
    if weak := sum(not split.supported_by for split in result.splits):
        sentences.append(f"Divisions that no layer supports alone: {weak} of {result.k - 1}.")
    if result.k > 1:
        sure = int(100 * np.mean(confidence[view.assignment.clone > 0] >= _SURE_CELL))
        sentences.append(
            f"{sure}% of the cells are placed with {_SURE_CELL:.0%} confidence or more."
        )
    return " ".join(sentences)


def _portrait(view: View, clone: Clone, assigned: int) -> Portrait:
    own = [e for e in clone.events if e.scope != "shared" or len(e.clones) == 1]
    events = longest_first(own)[:_MOST_EVENTS]
    variants = ""
    if count := clone.own_marker_count:
        shown = [marker for marker in clone.markers[:_MOST_NAMES] if marker.own]
        names = listed(shortened(marker.variant) for marker in shown)
        lead = ", such as" if count > _MOST_NAMES else ":"
        variants = f"{counted(count, 'marker variant')} of its own{lead} {names}"
    if inherited := clone.marker_count - count:
        more = (
            f"{inherited:,} inherited" if count else counted(inherited, "inherited marker variant")
        )
        variants = "; ".join(filter(None, [variants, more]))
    share = clone.size / assigned
    return Portrait(clone, share, events, len(own) - len(events), variants, *_trust(view, clone))


def _trust(view: View, clone: Clone) -> tuple[str, str]:
    nearest, tree = nearest_split(clone.id, view.result.splits), view.result.tree
    if not clone.certainty or not nearest:
        return "", ""
    grounds = f"set apart by {listed(map(layer_name, nearest.supported_by))}"
    if not nearest.supported_by:
        grounds = "no layer alone sets it apart"
    elif tree and (twin := tree.twin_of(clone.id)):
        grounds = f"no change found against clone {twin}"
    return clone.certainty.title(), f"stability {clone.stability:.2f}; {grounds}"


def methods(view: View) -> str:
    provenance = view.result.provenance
    sentences = [
        f"Clones were inferred with CAISC {provenance.versions['caisc']} "
        f"({view.result.method} method, seed {provenance.seed}) "
        f"from {listed(view.analysis.input_phrases)}.",
        *view.analysis.method_sentences,
        _clustering(view),
        _description(view),
    ]
    return " ".join(filter(None, sentences))


def _clustering(view: View) -> str:
    result, params = view.result, view.result.provenance.params
    weights = listed(f"{layer_name(name)} {x:.2f}" for name, x in result.weights.items())
    if result.method == "published":
        text = f"Cells were clustered hierarchically ({params.linkage} linkage)"
        fusion = f" on the entropy-weighted sum of {params.scaling}-scaled distances ({weights})"
    else:
        text = (
            "Cells with too little evidence were set aside, and a mixture model assigned the rest"
        )
        fusion = f", adding the layers' likelihoods (shares of the evidence: {weights})"
    rule = {
        "given": "was set in advance",
        "evidence": f"was the most that the evidence supported, of at most {params.max_k}",
        "elbow": "was chosen by the elbow of the within-cluster sum of squares",
        "gap": "was chosen by the gap statistic",
    }[result.k_selection.rule if result.k_selection else "given"]
    return f"{text}{fusion * (len(result.weights) > 1)}. The number of clones, {result.k}, {rule}."


def baseline(view: View) -> str:
    """What the heatmap's colours are measured against."""
    kind = view.result.clones[0].baseline or "sample"
    return "two copies" if view.in_copies else _BASELINES[kind]


def _description(view: View) -> str:
    sentences, genes = [], view.result.differential_expression
    if view.cell_profiles:
        genome = f" ({view.sample.genome})" if view.sample.genome else ""
        against = "each clone's ploidy" if view.in_copies else baseline(view)
        sentences.append(f"Gains and losses{genome} were called against {against}.")
    if genes and genes.comparisons:
        sets = ", and gene sets by hypergeometric tests" * bool(view.sample.gene_sets)
        sentences.append(
            f"Genes were compared between clones by rank-sum tests{sets}, with Benjamini-Hochberg "
            "correction."
        )
    return " ".join(sentences)
