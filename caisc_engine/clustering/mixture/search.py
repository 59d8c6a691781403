"""Find the clones: split, merge what no layer can tell apart, and look again inside each.

A layer may propose halvings of its own. Otherwise an embedding is cut into more pieces than there
can be clones, and those are merged. Only a layer's test makes a split stand.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from caisc_engine.clustering.mixture.em import Fit, classify, merge, refine
from caisc_engine.clustering.mixture.model import Model, SplitTest, split_entropy
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.components import reliable_part, ward_k_means
from caisc_engine.core.kernels import for_each

# Tuned. In a large sample a few cells share any event by chance, so a clone needs a share of them
# too, unless it differs in many.
FEWEST_CELLS, _SMALLEST_SHARE = 3, 0.005
# Conventional. Each look is at no more cells than this, so its cost does not grow with the sample.
_LOOKED_AT = 2500
_MOST_PIECES, _MOST_ROUNDS, _CENTROIDS = 24, 6, 300
# Tuned: the share of the nats that a split needs, which a rough cut must have to be refined.
_FAIR_CANDIDATE = 0.2
# Tuned: a clone is searched again unless it has kept this share of its cells, or the second share
# if its last split was merged back.
_SAME_CELLS, _ALL_CELLS = 0.9, 0.995
# Conventional: a split that fails is reported if another sample has this chance of showing it.
_NEAR = 0.2


@dataclass(frozen=True)
class NearMiss:
    model: int
    rows: Ints
    """The cells that were looked at."""
    share: float
    """Of those, on the smaller side."""
    chance: float


def smallest_clone(cells: int) -> float:
    return max(FEWEST_CELLS, _SMALLEST_SHARE * cells)


@dataclass
class Search:
    models: Sequence[Model]
    seed: int
    _looked_at: list[tuple[Ints, bool]] = field(default_factory=list)
    """Each group of cells that was searched, and whether it had parts."""
    near_misses: list[NearMiss] = field(default_factory=list)

    @property
    def smallest(self) -> float:
        return smallest_clone(len(self.models[0].present))

    def find(self, most: int) -> Fit:
        """Every clone that the evidence supports. The search stops once it has more than `most`."""
        fit = refine(self.models, np.zeros(len(self.models[0].present), np.int64))
        for _ in range(_MOST_ROUNDS):
            if fit.k > most or (divided := self._divide_each(fit.labels)).max() < fit.k:
                break
            fit = _settle(self.models, divided, self.smallest)
        return fit if len(self.models) == 1 or fit.k > most else self._by_one_layer(fit)

    def parts_of(self, rows: Ints) -> Ints:
        """The clones among these cells, as a search of them alone finds them."""
        if len(rows) < 2 * FEWEST_CELLS:
            return np.zeros(len(rows), np.int64)
        return Search([x.take(rows) for x in self.models], self.seed).find(_MOST_PIECES).labels

    def resize(self, fit: Fit, k: int) -> Fit:
        """Exactly k clones: merge the most alike, or make the most promising further splits."""
        if fit.k == k:
            return fit
        labels = merge(self.models, fit.labels, down_to=k)[0]
        offers: dict[int, tuple[float, Ints]] = {}
        while (count := labels.max() + 1) < k:
            for clone in set(range(count)) - offers.keys():
                offers[clone] = self._best_halves(np.flatnonzero(labels == clone))
            chosen = max(range(count), key=lambda clone: offers[clone][0])
            labels[offers.pop(chosen)[1]] = count
        return refine(self.models, labels, keep_all=True)

    def _by_one_layer(self, fit: Fit) -> Fit:
        """Divide each clone whose split was merged back, by the first layer that can do so alone.

        Where two layers' splits cross, the joint fit is a compromise that neither supports.
        """
        labels, confidence = fit.labels.copy(), fit.confidence.copy()
        divided = [rows for rows, had_parts in self._looked_at if had_parts]
        for rows in self._divisible(fit.labels):
            if not any(_same_cells(rows, old, _SAME_CELLS) for old in divided):
                continue
            for model in self.models:
                if (own := Search([model.take(rows)], self.seed).find(_MOST_PIECES)).k > 1:
                    _add_parts(labels, rows, own.labels)
                    confidence[rows] *= own.confidence
                    break
        return Fit(labels, confidence)

    def _divisible(self, labels: Ints) -> list[Ints]:
        clones = (np.flatnonzero(labels == clone) for clone in range(labels.max() + 1))
        return [rows for rows in clones if len(rows) >= 2 * self.smallest]

    def _divide_each(self, labels: Ints) -> Ints:
        fresh = [rows for rows in self._divisible(labels) if not self._seen_before(rows)]
        fresh.sort(key=len, reverse=True)  # so that no thread is left with a long one at the end
        divided = labels.copy()
        for rows, parts in zip(fresh, for_each(self._divide, fresh), strict=True):
            self._looked_at.append((rows, bool(parts.any())))
            _add_parts(divided, rows, parts)
        return divided

    def _seen_before(self, rows: Ints) -> bool:
        # What is left of a clone that had one part may have another.
        return any(
            _same_cells(rows, old, _ALL_CELLS if had_parts else _SAME_CELLS)
            for old, had_parts in self._looked_at
        )

    def _divide(self, rows: Ints) -> Ints:
        """The supported parts of one clone, numbered from 0."""
        models = [model.take(rows[:_LOOKED_AT]) for model in self.models]
        smallest = max(FEWEST_CELLS, self.smallest * len(models[0].present) / len(rows))
        embedded = [model for model in models if model.projections()]
        for number, model in enumerate(models):
            for halves in [] if any(model is x for x in embedded) else model.candidate_splits():
                sides = np.flatnonzero(halves == 0), np.flatnonzero(halves == 1)
                test, fewer = model.test_split(*sides), min(map(len, sides))
                if stands(test, fewer, smallest):
                    return self._divide_both(rows, self._extend(rows, halves))
                if test.repeatability > _NEAR and fewer >= smallest:
                    self.near_misses.append(
                        NearMiss(number, rows, fewer / len(halves), test.repeatability)
                    )
        candidates = []
        for points in self._views(models):
            pieces = _pieces(points)
            parts = _supported(models, pieces, smallest)
            if parts.any():
                return self._extend(rows, parts)
            candidates += _candidate_splits(models, points, pieces)
        # Rough pieces can hide a split that the mixture would sharpen.
        rough = chain(
            ((x, _most_promising([x], candidates, 1, _FAIR_CANDIDATE)) for x in embedded),
            ((x, x.candidate_splits()) for x in embedded),
        )
        for model, offers in rough:
            for candidate in offers:
                halves = refine([model], candidate, keep_all=True, steps=6).labels
                if _supported(models, halves, smallest).any():
                    return self._extend(rows, halves)
        return np.zeros(len(rows), np.int64)

    def _divide_both(self, rows: Ints, halves: Ints) -> Ints:
        parts = halves.copy()
        sides = [side for side in (halves == 0, halves == 1) if side.sum() >= 2 * self.smallest]
        for side, own in zip(sides, for_each(self._divide, [rows[x] for x in sides]), strict=True):
            self._looked_at.append((rows[side], bool(own.any())))
            _add_parts(parts, side, own)
        return parts

    def _best_halves(self, rows: Ints) -> tuple[float, Ints]:
        """How promising a clone's best split is, supported or not, and the cells of one side."""
        if len(rows) < 2:
            return -np.inf, rows
        models = [model.take(rows[:_LOOKED_AT]) for model in self.models]
        rough = [
            halves
            for points in self._views(models, every_layer=True)
            for halves in _candidate_splits(models, points, _pieces(points))
        ]
        rough += [halves for model in models for halves in model.candidate_splits()]
        rough = _most_promising(models, rough, 2, 0) or [np.arange(len(rows[:_LOOKED_AT])) % 2]
        candidates = [refine(models, each, keep_all=True).labels for each in rough]
        promises = [_promise(models, halves) for halves in candidates]
        best = candidates[int(np.argmax(promises))]
        return max(promises) * len(rows) / len(best), rows[self._extend(rows, best) == 1]

    def _views(self, models: Sequence[Model], every_layer: bool = False) -> Iterator[Floats]:
        """Embeddings to cut: of all layers joined, then of each alone, where no other blurs it."""

        def embed(projection: Model) -> Floats:
            return reliable_part(*projection.embed(np.random.default_rng(self.seed)))

        projections = [model.projections() or [model] * every_layer for model in models]
        firsts = [embed(own[0]) for own in projections if own]
        joined = [np.hstack(firsts)] if len(firsts) > 1 else []
        others = (embed(projection) for own in projections for projection in own[1:])
        return (points for points in chain(joined, firsts, others) if points.size)

    def _extend(self, rows: Ints, parts: Ints) -> Ints:
        """Labels for all of `rows`, from those of the first ones."""
        if len(rows) == len(parts):
            return parts
        return classify([model.take(rows) for model in self.models], parts).labels


def _same_cells(one: Ints, other: Ints, share: float) -> bool:
    """Whether two groups have this share of the larger in common."""
    least = share * max(len(one), len(other))
    return min(len(one), len(other)) >= least and len(np.intersect1d(one, other, True)) >= least


def _add_parts(labels: Ints, cells: Ints | Bools, parts: Ints) -> None:
    """Part 0 of these cells keeps its label, and each other part gets a new one."""
    labels[cells] = np.where(parts == 0, labels[cells], labels.max() + parts)


def _pieces(points: Floats) -> Ints:
    """More clusters than the embedding can hold clones."""
    count = max(2, min(_MOST_PIECES, 2 * points.shape[1] + 2, len(points) // 4))
    return ward_k_means(points, count, _CENTROIDS)


def _candidate_splits(models: Sequence[Model], points: Floats, pieces: Ints) -> list[Ints]:
    """Two rough halvings: by the pieces' last merge, and along the first component."""
    return [merge(models, pieces, down_to=2)[0], (points[:, 0] > 0).astype(np.int64)]


def _most_promising(
    models: Sequence[Model], candidates: list[Ints], count: int, least: float
) -> list[Ints]:
    """The best halvings among those that promise at least this share of their labels' cost."""
    ranked = sorted(
        ((_promise(models, candidate), candidate) for candidate in candidates if np.ptp(candidate)),
        key=lambda x: -x[0],
    )
    fair = [
        candidate
        for promise, candidate in ranked
        if promise >= least * split_entropy(*np.bincount(candidate))
    ]
    return fair[:count]


def stands(test: SplitTest, fewer: int, smallest: float) -> bool:
    return test.supported and fewer >= (FEWEST_CELLS if test.unmistakable else smallest)


def _supported(models: Sequence[Model], labels: Ints, smallest: float) -> Ints:
    """Merge clusters until every pair that is left differs as clones do."""

    def one_clone(left: Ints, right: Ints) -> bool:
        fewer = min(len(left), len(right))
        tests = (model.test_split(left, right) for model in models)
        return fewer < FEWEST_CELLS or not any(stands(test, fewer, smallest) for test in tests)

    return merge(models, labels, may_merge=one_clone)[0]


def _promise(models: Sequence[Model], halves: Ints) -> float:
    left, right = np.flatnonzero(halves == 0), np.flatnonzero(halves == 1)
    return sum(model.test_split(left, right).evidence for model in models)


def _settle(models: Sequence[Model], labels: Ints, smallest: float) -> Fit:
    """Refine and merge in turn, until every pair of clones is supported."""
    while True:
        fit = refine(models, labels)
        labels = _supported(models, fit.labels, smallest)
        if labels.max() + 1 == fit.k:
            return fit
        for clone in range(labels.max() + 1):
            if (part := _lost_part(models, labels == clone, fit.labels, smallest)) is not None:
                labels[fit.labels == part] = labels.max() + 1


def _lost_part(models: Sequence[Model], merged: Bools, parts: Ints, smallest: float) -> int | None:
    """Of three or more merged parts, one that stands against the others together.

    Two small parts are too few cells to tell apart, and their mixture is like neither.
    """
    own = np.unique(parts[merged]).tolist()
    for part in own if len(own) > 2 else []:
        sides = np.flatnonzero(parts == part), np.flatnonzero(merged & (parts != part))
        if any(stands(x.test_split(*sides), min(map(len, sides)), smallest) for x in models):
            return int(part)
    return None
