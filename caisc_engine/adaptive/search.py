"""Find the clones: cut generously, merge what no layer can tell apart, and look again inside."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from caisc_engine.adaptive.embedding import means_by, nearest, pools_of, reliable_part
from caisc_engine.adaptive.layer import Layer, cost_of_labels
from caisc_engine.adaptive.mixture import Fit, classify, merge, refine, renumber
from caisc_engine.clustering.hierarchy import agglomerate, cut
from caisc_engine.clustering.pairwise import Pairwise
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.kernels import for_each

# In a large sample a few cells share any event by chance, so a clone needs a share of them too.
_FEWEST_CELLS, _SMALLEST_SHARE = 3, 0.005
# Each look is at no more cells than this, so the cost of the search does not grow with the sample.
_LOOKED_AT = 2500

_MOST_PIECES = 24
_MOST_ROUNDS = 6
_POOLS = 300
_FAIR_LEAD = 0.2  # of the nats that a split needs, which a rough cut must have to be refined
_SAME_CELLS = 0.9  # a clone that has kept this share of its cells is not looked at again


def smallest_clone(cells: int) -> float:
    return max(_FEWEST_CELLS, _SMALLEST_SHARE * cells)


@dataclass
class Search:
    layers: Sequence[Layer]
    seed: int
    _looked_at: list[Ints] = field(default_factory=list)

    @property
    def smallest(self) -> float:
        return smallest_clone(len(self.layers[0].present))

    def find(self, most: int) -> Fit:
        """Every clone that the evidence supports. The search stops once it has more than `most`."""
        fit = refine(self.layers, np.zeros(len(self.layers[0].present), np.int64))
        for _ in range(_MOST_ROUNDS):
            if fit.k > most or (divided := self._divide_each(fit.labels)).max() < fit.k:
                break
            fit = _settle(self.layers, divided, self.smallest)
        return fit

    def resize(self, fit: Fit, k: int) -> Fit:
        """Exactly k clones: merge the most alike, or make the most promising further splits."""
        if fit.k == k:
            return fit
        labels = merge(self.layers, fit.labels, down_to=k)[0]
        offers: dict[int, tuple[float, Ints]] = {}
        while (count := labels.max() + 1) < k:
            for clone in set(range(count)) - offers.keys():
                offers[clone] = self._best_halves(np.flatnonzero(labels == clone))
            chosen = max(range(count), key=lambda clone: offers[clone][0])
            labels[offers.pop(chosen)[1]] = count
        return refine(self.layers, labels, keep_all=True)

    def _divide_each(self, labels: Ints) -> Ints:
        clones = (np.flatnonzero(labels == clone) for clone in range(labels.max() + 1))
        fresh = [x for x in clones if len(x) >= 2 * self.smallest and not self._seen_before(x)]
        fresh.sort(key=len, reverse=True)  # so that no thread is left with a long one at the end
        self._looked_at += fresh
        divided = labels.copy()
        for rows, parts in zip(fresh, for_each(self._divide, fresh), strict=True):
            divided[rows] = np.where(parts == 0, labels[rows], divided.max() + parts)
        return divided

    def _seen_before(self, rows: Ints) -> bool:
        return any(
            min(len(rows), len(old)) >= (least := _SAME_CELLS * max(len(rows), len(old)))
            and len(np.intersect1d(rows, old, assume_unique=True)) >= least
            for old in self._looked_at
        )

    def _divide(self, rows: Ints) -> Ints:
        """The supported parts of one clone, numbered from 0."""
        layers = [layer.take(rows[:_LOOKED_AT]) for layer in self.layers]
        smallest = max(_FEWEST_CELLS, self.smallest * len(layers[0].present) / len(rows))
        leads = []
        for points in self._views(layers):
            pieces = _pieces(points)
            parts = _supported(layers, pieces, smallest)
            if parts.any():
                return self._extend(rows, parts)
            leads += _leads(layers, points, pieces)
        # Rough pieces can hide a split that the mixture would sharpen.
        for layer in layers:
            for lead in _most_promising([layer], leads, 1, _FAIR_LEAD):
                halves = refine([layer], lead, keep_all=True, steps=6).labels
                if _supported(layers, halves, smallest).any():
                    return self._extend(rows, halves)
        return np.zeros(len(rows), np.int64)

    def _best_halves(self, rows: Ints) -> tuple[float, Ints]:
        """How promising a clone's best split is, supported or not, and the cells of one side."""
        if len(rows) < 2:
            return -np.inf, rows
        layers = [layer.take(rows[:_LOOKED_AT]) for layer in self.layers]
        leads = [
            x for points in self._views(layers) for x in _leads(layers, points, _pieces(points))
        ]
        leads = _most_promising(layers, leads, 2, 0) or [np.arange(len(rows[:_LOOKED_AT])) % 2]
        candidates = [refine(layers, lead, keep_all=True).labels for lead in leads]
        promises = [_promise(layers, halves) for halves in candidates]
        best = candidates[int(np.argmax(promises))]
        return max(promises) * len(rows) / len(best), rows[self._extend(rows, best) == 1]

    def _views(self, layers: Sequence[Layer]) -> Iterator[Floats]:
        """Embeddings to cut: of all layers joined, then of each alone, where no other blurs it."""

        def embed(sketch: Layer) -> Floats:
            return reliable_part(*sketch.embed(np.random.default_rng(self.seed)))

        sketches = [layer.sketches() for layer in layers]
        firsts = [embed(own[0]) for own in sketches]
        joined = [np.hstack(firsts)] if len(layers) > 1 else []
        others = (embed(sketch) for own in sketches for sketch in own[1:])
        return (points for points in chain(joined, firsts, others) if points.size)

    def _extend(self, rows: Ints, parts: Ints) -> Ints:
        """Labels for all of `rows`, from those of the first ones."""
        if len(rows) == len(parts):
            return parts
        return classify([layer.take(rows) for layer in self.layers], parts)


def _pieces(points: Floats) -> Ints:
    """More clusters than the embedding can hold clones, by Ward's method and then k-means."""
    count = max(2, min(_MOST_PIECES, 2 * points.shape[1] + 2, len(points) // 4))
    pool, centres = pools_of(points, _POOLS)
    tree = agglomerate(Pairwise.euclidean(centres), "ward.D2")
    pieces = cut(tree, min(count, len(centres)))[pool]
    for _ in range(3):
        pieces = renumber(nearest(points, means_by(points, pieces)))
    return pieces


def _leads(layers: Sequence[Layer], points: Floats, pieces: Ints) -> list[Ints]:
    """Two rough halvings: by the pieces' last merge, and along the first component."""
    return [merge(layers, pieces, down_to=2)[0], (points[:, 0] > 0).astype(np.int64)]


def _most_promising(
    layers: Sequence[Layer], leads: list[Ints], count: int, least: float
) -> list[Ints]:
    """The best halvings among those that promise at least this share of their labels' cost."""
    ranked = sorted(
        ((_promise(layers, lead), lead) for lead in leads if np.ptp(lead)), key=lambda x: -x[0]
    )
    fair = [
        lead for promise, lead in ranked if promise >= least * cost_of_labels(*np.bincount(lead))
    ]
    return fair[:count]


def _supported(layers: Sequence[Layer], labels: Ints, smallest: float) -> Ints:
    """Merge clusters until every pair that is left differs as clones do."""

    def one_clone(left: Ints, right: Ints) -> bool:
        too_small = min(len(left), len(right)) < smallest
        return too_small or not any(layer.judge(left, right).supported for layer in layers)

    return merge(layers, labels, may_merge=one_clone)[0]


def _promise(layers: Sequence[Layer], halves: Ints) -> float:
    left, right = np.flatnonzero(halves == 0), np.flatnonzero(halves == 1)
    return sum(layer.judge(left, right).evidence for layer in layers)


def _settle(layers: Sequence[Layer], labels: Ints, smallest: float) -> Fit:
    """Refine and merge in turn, until every pair of clones is supported."""
    while True:
        fit = refine(layers, labels)
        labels = _supported(layers, fit.labels, smallest)
        if labels.max() + 1 == fit.k:
            return fit
