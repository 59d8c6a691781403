"""The adaptive method, from a sample to its clones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from caisc_engine.adaptive.dendrogram import grow_tree, within_curve_of_points
from caisc_engine.adaptive.evidence import Evidence, gather
from caisc_engine.adaptive.layer import Joins, Layer
from caisc_engine.adaptive.mixture import Fit, merge, stability
from caisc_engine.adaptive.search import Search
from caisc_engine.adaptive.splits import describe_splits, layer_weights
from caisc_engine.clustering.curves import select_k
from caisc_engine.clustering.hierarchy import by_falling_size, concordance
from caisc_engine.clustering.outcome import FUSED, Clustering, Dendrogram
from caisc_engine.clustering.pairwise import Pairwise
from caisc_engine.clustering.roster import Roster
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.journal import Journal
from caisc_engine.core.sample import Distances, Sample
from caisc_engine.dna.fits import CellFits
from caisc_engine.params import Params
from caisc_engine.results.clustering import KSelection


@dataclass(frozen=True)
class _View:
    """The cells as one layer sees them, or all layers together."""

    positions: Ints
    points: Floats
    labels: Ints
    linkage: Floats
    leaf: Ints

    def clones(self, roster: Roster) -> Ints:
        return roster.spread(self.positions, self.labels + 1, 0)

    def dendrogram(self, roster: Roster) -> Dendrogram:
        return Dendrogram(self.linkage, roster.spread(self.positions, self.leaf, -1))

    def among(self, rows: Ints) -> Pairwise:
        return Pairwise.euclidean(self.points[rows].astype(np.float64))

    def distances(self, roster: Roster, wanted: Ints | None) -> Distances:
        row = roster.spread(self.positions, np.arange(len(self.positions)), -1)
        held = np.flatnonzero(row >= 0) if wanted is None else wanted[row[wanted] >= 0]
        return self.among(row[held]).named([roster.sample.cells[position] for position in held])


def _view(positions: Ints, points: Floats, labels: Ints, joins: Joins) -> _View:
    return _View(positions, points, labels, *grow_tree(points, labels, joins))


def cluster_adaptively(
    sample: Sample, dna: CellFits | None, params: Params, journal: Journal
) -> Clustering:
    roster = Roster(sample)
    evidence = gather(roster, dna, params, journal)
    with journal.stage("cluster"):
        return _cluster(evidence, roster, params, journal)


def _cluster(evidence: Evidence, roster: Roster, params: Params, journal: Journal) -> Clustering:
    named, positions = evidence.layers, evidence.positions
    layers = list(named.values())
    own_points = {name: _coordinates(layer, params.seed) for name, layer in named.items()}
    fit, selection, k = _choose(layers, np.hstack(list(own_points.values())), params, journal)
    joins = merge(layers, fit.labels)[1]
    splits = describe_splits(named, fit.labels, joins)
    weights = layer_weights(list(named), splits)

    points = np.hstack([weights[name] ** 0.5 * own_points[name] for name in named])
    fused = _view(positions, points, fit.labels, joins)
    own = dict.fromkeys(named, fused)
    if len(layers) > 1:
        own = {
            name: _own_view(layer, positions, own_points[name], k, params)
            for name, layer in named.items()
            if layer.present.any()
        }
    views = {FUSED: fused} | {str(name): view for name, view in own.items()}

    confidence = np.full(len(roster.status), np.nan)
    confidence[positions] = fit.confidence
    return Clustering(
        clone=fused.clones(roster),
        confidence=confidence,
        stability=stability(layers, fit.labels, np.random.default_rng(params.seed)),
        status=roster.status,
        reasons=roster.reasons,
        qc=roster.qc,
        weights=weights,
        layer_clones={name: view.clones(roster) for name, view in own.items()},
        trees={name: view.dendrogram(roster) for name, view in views.items()},
        concordance=concordance({name: view.dendrogram(roster) for name, view in own.items()}),
        k_selection=selection or _curves(fused, params),
        splits=splits,
        distances=lambda name, wanted: views[name].distances(roster, wanted),
        min_mean_expression=evidence.min_mean_expression,
    )


def _choose(
    layers: Sequence[Layer], points: Floats, params: Params, journal: Journal
) -> tuple[Fit, KSelection | None, int | None]:
    """The clones; the curves, if they chose k; and k, unless it was left to the evidence."""
    search = Search(layers, params.seed)
    k = params.k if isinstance(params.k, int) else None
    fit, selection = search.find(max(params.max_k, k or 1)), None
    if params.k in ("gap", "elbow"):
        view = _view(np.arange(len(points)), points, fit.labels, merge(layers, fit.labels)[1])
        selection = _curves(view, params)
        k = selection.gap_k if params.k == "gap" else selection.elbow_k
    if k is None and fit.k > params.max_k:
        journal.warn(
            "more_clones_than_max_k",
            f"The evidence supports at least {fit.k} clones, which were merged to `max_k`, "
            f"{params.max_k}. Raise it to see them all.",
        )
    if k is not None and k > fit.k:
        journal.warn(
            "k_not_supported",
            f"k is {k}, but the evidence supports only {fit.k}. The other splits may follow "
            "noise, depth or cell state; see `splits`.",
        )
    return _by_size(search.resize(fit, k or min(fit.k, params.max_k))), selection, k


def _own_view(
    layer: Layer, positions: Ints, points: Floats, k: int | None, params: Params
) -> _View:
    """What a job with this layer alone would find among the same cells."""
    rows = np.flatnonzero(layer.present)
    alone = [layer if layer.present.all() else layer.take(rows)]
    search = Search(alone, params.seed)
    fit = search.find(max(params.max_k, k or 1))
    labels = _by_size(search.resize(fit, min(k or min(fit.k, params.max_k), len(rows)))).labels
    return _view(positions[rows], points[rows], labels, merge(alone, labels)[1])


def _by_size(fit: Fit) -> Fit:
    return Fit(by_falling_size(fit.labels) - 1, fit.confidence)


def _coordinates(layer: Layer, seed: int) -> Floats:
    """The components above the noise, or else the first two, with a total variance of 1."""
    scores, rise = layer.embed(np.random.default_rng(seed))
    variances = np.maximum(rise - 1, 0.01 * (np.arange(len(rise)) < 2))
    kept = variances > 0
    return scores[:, kept] * np.sqrt(variances[kept] / variances.sum(), dtype=np.float32)


def _curves(view: _View, params: Params) -> KSelection:
    cells = len(view.points)
    within = within_curve_of_points(
        view.points, view.linkage, view.leaf, min(params.max_k, cells - 1)
    )
    for_gap = view.among if params.k in ("gap", "elbow") else None
    return select_k(params, within, for_gap, cells, "ward.D2", auto="evidence")
