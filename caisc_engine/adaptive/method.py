"""The adaptive method, from a sample to its clones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from caisc_engine.adaptive.dendrogram import grow_tree, within_curve_of_points
from caisc_engine.adaptive.evidence import gather
from caisc_engine.adaptive.layer import Joins, Layer
from caisc_engine.adaptive.mixture import Fit, merge, stability
from caisc_engine.adaptive.search import SMALLEST_CLONE, Search
from caisc_engine.arrays import Floats, Ints
from caisc_engine.clustering.curves import select_k
from caisc_engine.clustering.hierarchy import by_falling_size, concordance
from caisc_engine.clustering.outcome import FUSED, Clustering, Dendrogram
from caisc_engine.clustering.pairwise import Pairwise, check_pairwise_size
from caisc_engine.clustering.roster import Roster
from caisc_engine.dna.fits import CellFits
from caisc_engine.journal import Journal
from caisc_engine.model import LayerName
from caisc_engine.params import Params
from caisc_engine.results.clustering import KSelection, Split
from caisc_engine.sample import Distances, Sample


@dataclass(frozen=True)
class _View:
    """The cells as one layer sees them, or all layers together."""

    positions: Ints
    points: Floats
    labels: Ints
    joins: Joins

    def clones(self, roster: Roster) -> Ints:
        return roster.spread(self.positions, self.labels + 1, 0)


def cluster_adaptively(
    sample: Sample, dna: CellFits | None, params: Params, journal: Journal
) -> Clustering:
    # BLAS rounds differently on more threads, and a last digit can move a cell.
    with _blas().limit(limits=1, user_api="blas"):
        roster = Roster(sample)
        evidence = gather(roster, dna, params, journal)
        with journal.stage("cluster"):
            return _cluster(
                evidence.layers,
                evidence.positions,
                roster,
                params,
                journal,
                evidence.min_mean_expression,
            )


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def _cluster(
    named: dict[LayerName, Layer],
    positions: Ints,
    roster: Roster,
    params: Params,
    journal: Journal,
    min_mean: float | None,
) -> Clustering:
    layers = list(named.values())
    own_points = {name: _coordinates(layer, params.seed) for name, layer in named.items()}
    fit, selection, k = _choose(layers, np.hstack(list(own_points.values())), params, journal)
    joins = merge(layers, fit.labels)[1]
    splits = _describe_splits(named, fit.labels, joins)
    weights = _weights(list(named), splits)

    points = np.hstack([weights[name] ** 0.5 * own_points[name] for name in named])
    views: dict[str, _View] = {FUSED: _View(positions, points, fit.labels, joins)}
    for name, layer in named.items():
        if len(layers) == 1:
            views[name] = views[FUSED]
        elif layer.present.any():
            views[name] = _own_view(layer, positions, own_points[name], k, params)
    trees = {
        name: _dendrogram(view, roster)
        for name, view in views.items()
        if name == FUSED or len(layers) > 1
    }
    trees |= dict.fromkeys(views.keys() - trees.keys(), trees[FUSED])
    if selection is None:
        selection = _curves(points, trees[FUSED].linkage, trees[FUSED].leaf[positions], params)

    def distances(name: str, wanted: Ints | None) -> Distances:
        view = views[name]
        row = roster.spread(view.positions, np.arange(len(view.positions)), -1)
        held = np.flatnonzero(row >= 0) if wanted is None else wanted[row[wanted] >= 0]
        check_pairwise_size(len(held), "A table of distances", "Leave it out of `artifacts`.")
        among = Pairwise.euclidean(view.points[row[held]].astype(np.float64))
        return among.named([roster.sample.cells[position] for position in held])

    confidence = np.full(len(roster.status), np.nan)
    confidence[positions] = fit.confidence
    return Clustering(
        clone=views[FUSED].clones(roster),
        confidence=confidence,
        stability=stability(layers, fit.labels, np.random.default_rng(params.seed)),
        status=roster.status,
        reasons=roster.reasons,
        qc=roster.qc,
        weights=weights,
        layer_clones={name: views[name].clones(roster) for name in named if name in views},
        trees=trees,
        concordance=concordance({name: trees[name] for name in named if name in trees}),
        k_selection=selection,
        splits=splits,
        distances=distances,
        min_mean_expression=min_mean,
    )


def _choose(
    layers: Sequence[Layer], points: Floats, params: Params, journal: Journal
) -> tuple[Fit, KSelection | None, int | None]:
    """The clones; the curves, if they chose k; and k, unless it was left to the evidence."""
    search = Search(layers, params.seed)
    k = params.k if isinstance(params.k, int) else None
    fit, selection = search.find(max(params.max_k, k or 1)), None
    if params.k in ("gap", "elbow"):
        tree = grow_tree(points, fit.labels, merge(layers, fit.labels)[1])
        selection = _curves(points, *tree, params)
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
    return _View(positions[rows], points[rows], labels, merge(alone, labels)[1])


def _by_size(fit: Fit) -> Fit:
    return Fit(by_falling_size(fit.labels) - 1, fit.confidence)


def _coordinates(layer: Layer, seed: int) -> Floats:
    """The components above the noise, or else the first two, with a total variance of 1."""
    scores, rise = layer.embed(np.random.default_rng(seed))
    variances = np.maximum(rise - 1, 0.01 * (np.arange(len(rise)) < 2))
    kept = variances > 0
    return scores[:, kept] * np.sqrt(variances[kept] / variances.sum(), dtype=np.float32)


def _describe_splits(layers: dict[LayerName, Layer], labels: Ints, joins: Joins) -> list[Split]:
    """The deepest split first. Sides are judged by their two most alike clones."""
    members = [np.flatnonzero(labels == clone) for clone in range(len(joins) + 1)]
    below = [[clone] for clone in range(len(members))]
    pools = {
        name: layer.pool(np.eye(len(members), dtype=np.float32)[labels])
        for name, layer in layers.items()
    }
    splits = []
    for left, right in joins:
        below.append(sorted(below[left] + below[right]))
        costs = np.sum(
            [
                [
                    layer.merge_costs(pools[name][one], pools[name][below[right]])
                    for one in below[left]
                ]
                for name, layer in layers.items()
            ],
            axis=0,
        )
        one, other = np.unravel_index(costs.argmin(), costs.shape)
        pair = members[below[left][one]], members[below[right][other]]
        verdicts = {name: layer.judge(*pair) for name, layer in layers.items()}
        splits.append(
            Split(
                left=[clone + 1 for clone in below[left]],
                right=[clone + 1 for clone in below[right]],
                evidence={name: round(v.signal * v.promise, 1) for name, v in verdicts.items()},
                supported_by=[
                    name
                    for name, v in verdicts.items()
                    if v.supported and min(map(len, pair)) >= SMALLEST_CLONE
                ],
            )
        )
    return splits[::-1]


def _weights(names: list[LayerName], splits: list[Split]) -> dict[LayerName, float]:
    """Each layer's share of the evidence for all splits; equal shares where there is none."""
    totals = {name: sum(split.evidence[name] for split in splits) for name in names}
    whole = sum(totals.values())
    return {name: total / whole if whole else 1 / len(names) for name, total in totals.items()}


def _dendrogram(view: _View, roster: Roster) -> Dendrogram:
    linkage, leaf = grow_tree(view.points, view.labels, view.joins)
    return Dendrogram(linkage, roster.spread(view.positions, leaf, -1))


def _curves(points: Floats, tree: Floats, leaf: Ints, params: Params) -> KSelection:
    def among(cells: Ints) -> Pairwise:
        return Pairwise.euclidean(points[cells].astype(np.float64))

    within = within_curve_of_points(points, tree, leaf, min(params.max_k, len(points) - 1))
    for_gap = among if params.k in ("gap", "elbow") else None
    return select_k(params, within, for_gap, len(points), "ward.D2", auto="evidence")
