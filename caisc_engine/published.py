"""The CAISC paper's method: a distance per layer, entropy-weighted fusion, one tree."""

from dataclasses import dataclass

import numpy as np

from caisc_engine.clustering.curves import select_k, within_curve
from caisc_engine.clustering.fusion import fuse, weigh
from caisc_engine.clustering.hierarchy import agglomerate, by_falling_size, concordance, cut
from caisc_engine.clustering.outcome import FUSED, Clustering, Dendrogram
from caisc_engine.clustering.pairwise import Pairwise
from caisc_engine.clustering.roster import Roster
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.journal import Journal
from caisc_engine.core.sample import AlleleCounts, Distances, Expression, Profiles, Sample
from caisc_engine.dna.fits import CellFits
from caisc_engine.expression.distance import pearson_distances
from caisc_engine.expression.genes import FEWEST_COUNTS
from caisc_engine.expression.profiles import infer_profiles
from caisc_engine.model import LayerName
from caisc_engine.params import Params
from caisc_engine.snv.distance import divergence


@dataclass(frozen=True)
class _Layer:
    positions: Ints
    """Where the layer's usable cells stand in the sample."""
    distances: Pairwise

    def rows_of(self, positions: Ints) -> Ints:
        order = np.argsort(self.positions)
        return order[np.searchsorted(self.positions, positions, sorter=order)]


def cluster_as_published(
    sample: Sample, dna: CellFits | None, params: Params, journal: Journal
) -> Clustering:
    roster = Roster(sample)
    layers: dict[LayerName, _Layer] = {}
    profiles, min_mean = sample.profiles, None
    if sample.alleles:
        with journal.stage("snv"):
            layers["snv"] = _snv_layer(sample.alleles, roster)
    if sample.expression:
        with journal.stage("cnv"):
            profiles, min_mean = _infer_profiles(sample.expression, roster, params)
    if profiles:
        with journal.stage("cnv"):
            layers["cnv"] = _cnv_layer(profiles, roster)
    if "cnv_profiles.tsv" not in params.wanted_artifacts():
        profiles = None  # as large as a distance matrix, and no longer needed
    if dna:
        with journal.stage("dna"):
            layers["dna"] = _dna_layer(dna, roster)
    for name, ready in sample.distances.items():
        layers[name] = _ready_layer(ready, sample)
    with journal.stage("cluster"):
        return _fuse_and_cut(layers, roster, params, profiles, min_mean)


def _snv_layer(alleles: AlleleCounts, roster: Roster) -> _Layer:
    found, positions = divergence(alleles), roster.sample.index(alleles.cells)
    roster.record("snv_reads", positions, found.total_depth)
    for row in np.flatnonzero(~found.kept):
        reason = f"{found.total_depth[row]:.0f} reads at variants, outside DENDRO's bounds"
        roster.set_aside(positions[row], "low_quality", reason)
    return _Layer(positions[found.kept], found.distances)


def _infer_profiles(
    expression: Expression, roster: Roster, params: Params
) -> tuple[Profiles, float]:
    references = roster.sample.references
    inferred = infer_profiles(expression, references, params.min_mean_expression, params.denoise)
    positions, totals = roster.sample.index(expression.cells), inferred.total_counts
    roster.record("expression_counts", positions, totals)
    for row in np.flatnonzero(totals < FEWEST_COUNTS):
        reason = f"{totals[row]:.0f} expression counts, fewer than {FEWEST_COUNTS}"
        roster.set_aside(positions[row], "low_quality", reason)
    return inferred.profiles, inferred.min_mean_expression


def _cnv_layer(profiles: Profiles, roster: Roster) -> _Layer:
    rows = np.flatnonzero(~roster.sample.is_reference(profiles.cells))
    positions = roster.sample.index(profiles.cells)[rows]
    if not len(rows):
        return _Layer(positions, Pairwise.zeros(0))
    return _Layer(positions, pearson_distances(profiles.values, rows))


def _dna_layer(fits: CellFits, roster: Roster) -> _Layer:
    from caisc_engine.dna.distance import cell_distances

    positions = roster.sample.index(fits.bins.cells)
    for row, reason in fits.low_quality.items():
        roster.set_aside(positions[row], "low_quality", reason)
    return _ready_layer(cell_distances(fits), roster.sample)


def _ready_layer(distances: Distances, sample: Sample) -> _Layer:
    return _Layer(sample.index(distances.cells), Pairwise.from_square(distances.values))


def _fuse_and_cut(
    layers: dict[LayerName, _Layer],
    roster: Roster,
    params: Params,
    profiles: Profiles | None,
    min_mean: float | None,
) -> Clustering:
    cells = roster.sample.cells
    for name, layer in layers.items():
        for position in np.setdiff1d(np.arange(len(cells)), layer.positions):
            roster.set_aside(position, "missing_layer", f"absent from the {name} layer")
    shared = roster.assigned(params.k)
    everyone = np.arange(len(shared))
    terms = weigh([(x.distances, x.rows_of(shared)) for x in layers.values()], params.scaling)

    tree = agglomerate(fuse(terms, everyone), params.linkage)
    within = within_curve(fuse(terms, everyone), tree, min(params.max_k, max(1, len(shared) - 1)))
    selection = select_k(
        params, within, lambda some: fuse(terms, some), len(shared), params.linkage, auto="elbow"
    )
    k = selection.gap_k if params.k == "gap" else selection.elbow_k
    k = params.k if isinstance(params.k, int) else k or 1

    def dendrogram(tree: Floats) -> Dendrogram:
        return Dendrogram(tree, roster.spread(shared, everyone, -1))

    def clones(tree: Floats) -> Ints:
        return roster.spread(shared, by_falling_size(cut(tree, k)), 0)

    def distances(name: str, positions: Ints | None) -> Distances:
        source = next((layer for key, layer in layers.items() if key == name), None)
        held = shared if source is None else np.sort(source.positions)
        held = held if positions is None else positions[np.isin(positions, held)]
        if source is None:
            among = fuse(terms, np.searchsorted(shared, held))
        else:
            among = source.distances.take(source.rows_of(held))
        return among.named([cells[position] for position in held])

    own_trees = {
        name: dendrogram(
            agglomerate(term.distances.take(term.shared), params.linkage)
            if len(terms) > 1
            else tree
        )
        for name, term in zip(layers, terms, strict=True)
    }
    return Clustering(
        clone=clones(tree),
        status=roster.status,
        reasons=roster.reasons,
        qc=roster.qc,
        weights={name: term.weight for name, term in zip(layers, terms, strict=True)},
        layer_clones={name: clones(own.linkage) for name, own in own_trees.items()},
        trees={FUSED: dendrogram(tree)} | {str(name): own for name, own in own_trees.items()},
        concordance=concordance(own_trees),
        k_selection=selection,
        distances=distances,
        profiles=profiles,
        min_mean_expression=min_mean,
    )
