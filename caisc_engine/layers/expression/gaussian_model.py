"""A layer of continuous values: copy-number windows, or coordinates from a ready matrix.

A cell is its clone's profile, plus a few factors that all clones share (depth, cell cycle), plus
independent noise whose size is the cell's own.
"""

from dataclasses import dataclass, replace

import numpy as np

from caisc_engine.clustering.mixture.model import (
    NO_EVIDENCE,
    Joins,
    SplitTest,
    node_sums,
    split_entropy,
)
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.components import (
    MOST_COMPONENTS,
    components,
    principal_axes,
    random_signs,
)
from caisc_engine.core.kernels import in_blocks
from caisc_engine.layers.base import Job
from caisc_engine.layers.expression.gaussian_contiguity import WINDOWS, Contiguity
from caisc_engine.layers.expression.gaussian_noise import Noise, fit_noise

_CHANCE_Z = 4.0  # what the best run of windows reaches in noise
# A run must stand this many standard deviations out
RUN_Z = 5.5
# ... and shift by this log ratio, which is one copy in seven.
SMALLEST_SHIFT = 0.14
# Clones must differ along chromosomes this much more than a cell differs from its own clone.
BETWEEN_OVER_WITHIN = 1.5
# ... or, across a clean gap, by this share of how much a cell differs from the whole sample.
BETWEEN_OVER_SAMPLE = 0.6
# With no genome order to check, two groups must beat one cloud by this many nats.
DISCRETENESS = 3.0

_SCATTERED_SHARE = 0.1  # of a difference that is not contiguous, which counts against a merge
_SELECTION = 4  # how far a search can inflate the share of private events in a difference of means
_FADING = 8  # evidence fades by this power of z when the best run falls short
_TAIL = 6  # degrees of freedom of the cells' noise
_FACTOR_CELLS = 800
_JUDGED_CELLS = 300


@dataclass(frozen=True)
class GaussianModel:
    values: Floats
    """(cells, features) float32, with noise of about 1 in a typical cell."""
    precision: Floats
    """(cells,) float32, one over each cell's noise variance; 0 for a cell without this layer."""
    seed: int
    windows: Contiguity | None = None
    """The features' places, if they lie along the genome and their noise is independent."""
    contiguous_variance: float = 0.0
    """How much a cell differs along chromosomes from the mean of the whole sample."""

    @property
    def present(self) -> Bools:
        return self.precision > 0

    def take(self, rows: Ints) -> "GaussianModel":
        return replace(self, values=self.values[rows], precision=self.precision[rows])

    def projections(self) -> list["GaussianModel"]:
        if self.windows is None:
            return [self]
        # Long waves hold nearly all of an event, and only their share of noise and cell state.
        basis, octave = self.windows.waves
        return [GaussianModel(self.values @ basis[:, octave >= 2], self.precision, self.seed), self]

    def embed(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        scaled = self._about_mean() * np.sqrt(self.precision)[:, None]
        sizes, axes = principal_axes(scaled, MOST_COMPONENTS, rng)
        scores = scaled @ axes
        scaled *= random_signs(scaled.shape, rng)
        return components(scores, sizes, principal_axes(scaled, 4, rng)[0])

    def candidate_splits(self) -> list[Ints]:
        return []

    def statistics(self, membership: Floats) -> Floats:
        return _pool(self.values, self.precision, membership)

    def merge_costs(self, one: Floats, others: Floats) -> Floats:
        differences = _mean(others) - _mean(one)
        noise = _noise(one, others)[:, 0]
        energy = np.einsum("ij,ij->i", differences, differences) - noise * differences.shape[1]
        if self.windows:
            energy = self.windows.energy(differences) + _SCATTERED_SHARE * energy
        # By cells and not by their precision: deep cells are no more unlike than shallow ones.
        cells, other_cells = one[-1], others[:, -1]
        return np.asarray(energy * cells * other_cells / (2 * (cells + other_cells) + 1e-6))

    def log_likelihoods(self, membership: Floats, joins: Joins, fold: Ints) -> Floats:
        alone = np.column_stack(np.diag_indices(membership.shape[1]))
        return self.doublet_log_likelihoods(membership, joins, fold, alone)

    def doublet_log_likelihoods(
        self, membership: Floats, joins: Joins, fold: Ints, pairs: Ints
    ) -> Floats:
        folds = [np.flatnonzero(fold == number) for number in range(fold.max() + 1)]
        parts = [self.take(rows) for rows in folds]
        own = np.stack(
            [x.statistics(membership[rows]) for x, rows in zip(parts, folds, strict=True)], 1
        )
        pools = own.sum(axis=1, keepdims=True)
        noise = self._noise_model(membership, _mean(pools[:, 0]), fold)
        profiles = self._profiles(node_sums(pools - own, joins), joins, noise.variance)
        profiles, slopes = (x[:, pairs].mean(axis=2) for x in (profiles, noise.divide(profiles)))
        scores = np.empty((len(membership), len(pairs)), np.float32)
        observed, expected = np.empty((2, len(scores)), np.float32)
        for number, rows in enumerate(folds):
            overlap = profiles[number] @ slopes[number].T
            scores[rows] = parts[number].values @ slopes[number].T - overlap.diagonal() / 2
            observed[rows], expected[rows] = _misfit(scores[rows], overlap)
        return scores * self._trust(observed * self.precision, expected, len(joins))[:, None]

    def _trust(self, observed: Floats, expected: Floats, freedom: int) -> Floats:
        """Each cell's precision, lowered as far as it and the layer scatter beyond the model."""
        excess = observed / np.maximum(expected, 1e-9)
        usual = max(1.0, np.minimum(excess[self.present], 20).sum() / max(1, self.present.sum()))
        return np.asarray(self.precision * (_TAIL + freedom) / (_TAIL * usual + freedom * excess))

    def test_split(self, left: Ints, right: Ints) -> SplitTest:
        left, right = left[self.precision[left] > 0], right[self.precision[right] > 0]
        if min(len(left), len(right)) < 2:
            return NO_EVIDENCE
        sides = [self.take(rows[:_JUDGED_CELLS]) for rows in (left, right)]
        pools = [side.statistics(np.ones((len(side.values), 1), np.float32))[0] for side in sides]
        difference, noise = _mean(pools[0]) - _mean(pools[1]), _noise(*pools)[0]
        chance = len(difference) + np.sqrt(2 * len(difference))  # chi-square's mean plus its sd
        energy = max(0.0, float(difference @ difference - noise * chance))
        signal = energy / 2 * len(left) * len(right) / (len(left) + len(right))
        if self.windows is None:
            return SplitTest(signal, self._discreteness(left, right) > DISCRETENESS)

        z, shift = self.windows.strongest_run(difference, noise)
        supported = (
            z > RUN_Z and shift > SMALLEST_SHIFT and self._stand_apart(left, right, difference, z)
        )
        return SplitTest(signal * min(1.0, z / RUN_Z) ** _FADING, supported)

    def _stand_apart(self, left: Ints, right: Ints, difference: Floats, z: float) -> bool:
        """Whether the sides differ along chromosomes more than their own cells do, with a gap."""
        assert self.windows
        sides = [self.take(rows[:_JUDGED_CELLS])._about_mean() for rows in (left, right)]
        private = self.windows.energy(np.vstack(sides))
        within = max(0.0, private.sum() / (len(private) - 2))
        between = self.windows.energy(difference[None])[0]
        between -= _SELECTION * within * sum(1 / len(side) for side in sides)
        if between > BETWEEN_OVER_WITHIN * within:
            # A continuum is no pair of clones, but a strong run makes up for some overlap.
            return self._discreteness(left, right) + (z**2 - _CHANCE_Z**2) / 2 > 0
        # Sides that hide further clones look loose, so a clean gap may speak for them.
        large = bool(between > BETWEEN_OVER_SAMPLE * self.contiguous_variance)
        return large and self._discreteness(left, right) > DISCRETENESS

    def _about_mean(self) -> Floats:
        return self.values - self.precision @ self.values / max(self.precision.sum(), 1e-9)

    def _discreteness(self, left: Ints, right: Ints) -> float:
        """The nats by which two groups beat one cloud, among the pair's leading components.

        A cloud's components are Gaussian however it was cut, so the cut gains nothing by chance.
        """
        share = min(1.0, 2 * _JUDGED_CELLS / (len(left) + len(right)))
        left, right = (rows[: max(20, int(share * len(rows)))] for rows in (left, right))
        centred = self.take(np.concatenate([left, right])).projections()[0].values
        cells = len(centred)
        count = min(10, max(1, cells // 4))
        rng = np.random.default_rng(self.seed)
        axes = principal_axes((centred - centred.mean(axis=0)).T, count, rng)[1]
        side = (np.arange(cells) < len(left)) - len(left) / cells
        explained = np.minimum(np.cumsum((side @ axes) ** 2) / (side @ side), 1 - 1e-6)
        parameters = np.arange(2, len(explained) + 2)
        gains = -cells / 2 * np.log1p(-explained) - parameters / 2 * np.log(cells)
        return float(gains.max()) - split_entropy(len(left), len(right))

    def _noise_model(self, membership: Floats, means: Floats, fold: Ints) -> Noise:
        rows = np.flatnonzero(self.present & membership.any(axis=1))[:_FACTOR_CELLS]
        residuals = self.values[rows] - membership[rows] @ means
        residuals *= np.sqrt(self.precision[rows])[:, None]
        return fit_noise(
            residuals,
            fold[rows],
            fold.max() + 1,
            max(1, len(rows) - len(means)),
            self.windows,
            self.seed,
        )

    def _profiles(self, sums: Floats, joins: Joins, variance: float) -> Floats:
        """(folds, clusters, features). Clones share a value until their split shows otherwise."""
        clusters = len(joins) + 1
        left, right = (sums[list(side)] for side in zip(*joins, strict=True))
        noise = variance * _noise(left, right)
        differences = _shrink(_mean(left) - _mean(right), noise, self.windows)
        share = _weight(right) / (_weight(left) + _weight(right))
        profiles = np.empty_like(sums[..., :-2])
        profiles[-1] = _mean(sums[-1])
        for join in reversed(range(len(joins))):
            profiles[joins[join][0]] = profiles[clusters + join] + share[join] * differences[join]
            profiles[joins[join][1]] = profiles[joins[join][0]] - differences[join]
        return profiles[:clusters].swapaxes(0, 1)


def along_genome(
    values: Floats, windows: Contiguity, rows: Ints, name: str, job: Job
) -> GaussianModel:
    """Remove each cell's overall level, and measure its noise between neighbouring windows.

    `values` is (cells, windows), for those of `rows` that are not -1.
    """
    if values.shape[1] < WINDOWS / 3:
        job.journal.warn(
            "few_features",
            f"The {name} layer has too few usable genes or bins to show any but the largest "
            "events, so clones may be missed. Give the whole genome, unfiltered.",
        )
    direction = (windows.response / np.linalg.norm(windows.response)).astype(np.float32)

    def centre(start: int, stop: int) -> Floats:
        block = values[start:stop]
        block -= np.outer(block @ direction, direction)
        # Mean absolute steps: a breakpoint moves them far less than it would their squares.
        return np.asarray(np.abs(np.diff(block, axis=1)).sum(axis=1) / max(1, block.shape[1] - 1))

    noise = np.concatenate(in_blocks(centre, len(values), 1024)) * np.sqrt(np.pi) / 2
    typical = max(float(np.median(noise)), 1e-9)
    values /= typical
    precision = 1 / np.maximum(noise / typical, 0.5) ** 2
    return GaussianModel(
        *_with_absent_cells(values, precision, rows),
        job.params.seed,
        replace(windows, response=windows.response / typical),
        float(windows.energy(values).mean()),
    )


def of_coordinates(values: Floats, rows: Ints, seed: int) -> GaussianModel:
    """For features in no order, of those of `rows` that are not -1."""
    values /= max(float(np.sqrt(np.mean(values**2))), 1e-30)
    return GaussianModel(*_with_absent_cells(values, np.ones(len(values)), rows), seed)


def _with_absent_cells(values: Floats, precision: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """Give the cells that the layer lacks a row of zeros with no weight."""
    if len(values) < len(rows):
        source = np.where(rows < 0, len(values), np.cumsum(rows >= 0) - 1)
        values = np.pad(values, ((0, 1), (0, 0)))[source]
        precision = np.append(precision, 0)[source]
    return values, precision.astype(np.float32)


def _misfit(scores: Floats, overlap: Floats) -> tuple[Floats, Floats]:
    """How far cells' log odds stray from their best clone's, and how far noise should take them."""
    apart = overlap.diagonal()[:, None] + overlap.diagonal() - overlap - overlap.T
    best = scores.argmax(axis=1)
    strays = scores - scores.max(axis=1, keepdims=True) + apart[best] / 2
    return (strays**2).sum(axis=1), apart[best].sum(axis=1)


def _shrink(differences: Floats, noise: Floats, windows: Contiguity | None) -> Floats:
    """Keep the runs that rise above the scatter, and of the rest the share that is not noise."""
    runs: Floats | float = 0.0
    if windows:
        scatter = np.mean(np.diff(differences) ** 2, axis=-1, keepdims=True) / 2
        smooth = differences @ windows.smoother
        local = smooth**2 @ windows.smoother
        floor = 2 * np.minimum(scatter, 2 * noise) * windows.smoother.diagonal()
        runs = smooth * np.maximum(0, 1 - floor / np.maximum(local, 1e-12))
    rest = differences - runs
    spread = np.maximum(np.mean(rest**2, axis=-1, keepdims=True), 1e-12)
    return np.asarray(runs + rest * np.maximum(0, 1 - noise / spread))


def _pool(values: Floats, precision: Floats, membership: Floats) -> Floats:
    """(clusters, features + 2) sums of weighted values, then of weights, then of cells."""
    weights = membership * precision[:, None]
    cells = (precision > 0) @ membership
    return np.column_stack([weights.T @ values, weights.sum(axis=0), cells])


def _weight(pools: Floats) -> Floats:
    return np.maximum(pools[..., -2:-1], 1e-6)


def _mean(pools: Floats) -> Floats:
    return pools[..., :-2] / _weight(pools)


def _noise(one: Floats, other: Floats) -> Floats:
    """(..., 1) the variance that noise gives the difference of two pools' means."""
    return 1 / _weight(one) + 1 / _weight(other)
