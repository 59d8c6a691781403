"""Log ratios in windows, as an emission of the hidden Markov model.

    y_w = level_w + e_w,    e_w ~ Student-t with variance sampling_w + scatter^2 inflation_w

The scatter is what cell type, batch and regulation add, which no number of cells averages away.
It is measured between neighbouring windows, where copy number seldom changes. A run of windows
also has a systematic error in proportion to it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from caisc_engine.copy_number.hmm import viterbi
from caisc_engine.copy_number.profile import UNPLACED
from caisc_engine.core.aggregate import median
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.kernels import kernel
from caisc_engine.core.loci import Loci

# Derived: natural logs of ratios of whole copies, from one in four to six in two, a little shrunk.
LEVELS = np.array([0, -1.2, -0.7, -0.45, -0.25, 0.22, 0.38, 0.58, 0.85, 1.2])
# Derived: a mixture of clones halves their differences.
FINE_LEVELS = np.append(LEVELS, [-0.12, 0.11])
# Conventional: degrees of freedom of the noise, and the median |a - b| of two unit normals.
_FREEDOM, _MEDIAN_STEP = 5.0, 0.954
# Tuned: the systematic error of a run, as a share of the scatter, and as a log ratio in any case.
_SYSTEMATIC, _LEAST_ERROR = 0.25, 0.035
# Tuned. A cluster of related genes (HLA, histones) moves as one, but it is short. A segment gains
# at most this many nats for each window, and for each megabase.
_NATS_PER_WINDOW, _NATS_PER_MEGABASE = 2.9, 0.8
# Derived: about the log of the number of places and levels for a step, and of levels for an end.
STEP_COST, END_COST = 5.0, 1.5
# Measured: normal cells' autocorrelation stays under 0.1, and that of unstable genomes over 0.3.
# In those a step is common, and so costs less.
_AUTOCORRELATION, _UNSTABLE_STEP = 0.2, 3.0
# Conventional: log ratios this close are one level.
_SAME_LEVEL = 0.1
# Tuned: an unstable genome pays one step for each event, not two, at this prior cost in nats.
_UNSTABLE = 10.0
# Conventional: the noise of a window for which `LEVELS` are well spaced.
_TYPICAL_NOISE = 0.15
# Conventional: added to a sum of squares, so that a few windows show no correlation by chance.
_FEW_WINDOWS = 30
# Tuned: where a related clone is the baseline, the systematic error is scaled by this.
_RELATIVE = 0.5


@dataclass(frozen=True)
class Grid:
    """The windows that log ratios lie in."""

    loci: Loci
    inflation: Floats
    """(windows,) the variance of a window's baseline over a typical one's."""

    @cached_property
    def boundaries(self) -> Ints:
        return self.loci.boundaries()

    @cached_property
    def megabases(self) -> Floats:
        unplaced = self.loci.chromosomes == (UNPLACED,)
        return np.where(unplaced, np.inf, (self.loci.end - self.loci.start) / 1e6)

    @cached_property
    def opens_chromosome(self) -> Bools:
        return np.isin(np.arange(len(self.loci)), self.boundaries)

    def segment_starts(self, path: Ints) -> Ints:
        opens = self.opens_chromosome.copy()
        opens[1:] |= path[1:] != path[:-1]
        return opens.nonzero()[0]

    def sizes(self, starts: Ints) -> Ints:
        """The windows of each segment."""
        sizes = -starts
        sizes[:-1] += starts[1:]
        sizes[-1] += len(self.loci)
        return sizes


@dataclass(frozen=True)
class LogRatios:
    grid: Grid
    values: Floats
    """(windows,)"""
    sampling: Floats
    """The part of the variance that more cells would average away."""
    variance: Floats
    systematic: float
    """The standard error of the mean of however many windows."""
    anchored: Bools | bool = False
    """(windows,) where a related clone stands in for a poor baseline, which lessens that."""

    @classmethod
    def of(cls, values: Floats, sampling: Floats, grid: Grid) -> Self:
        steps, pairs = (values[1:] - values[:-1]) ** 2, sampling[1:] + sampling[:-1]
        scatter = 0.0
        if len(steps):
            scatter = max(median(steps / _MEDIAN_STEP**2 - pairs / 2), 0)
            # The median is rough, and serves only to tell breakpoints from noise.
            weight = 1 / (pairs + 2 * scatter) ** 2 * (steps < 9 * (pairs + 2 * scatter))
            scatter = max(float(weight @ (1.03 * steps - pairs) / (2 * weight.sum() + 1e-9)), 0)
        return cls(
            grid, values, sampling, sampling + scatter * grid.inflation, _SYSTEMATIC * scatter**0.5
        )

    def emissions(self, levels: Floats = LEVELS) -> Floats:
        """(windows, levels) log likelihoods."""
        # NumPy's logarithm is vectorised only in single precision.
        logs = np.log(_t_terms(self.values, self.variance, np.atleast_2d(levels)))
        return np.multiply(logs, -(_FREEDOM + 1) / 2, dtype=np.float64)

    def shifted(self, level: float) -> Self:
        """With this level as 0."""
        rest = self.sampling, self.variance, self.systematic, self.anchored
        return type(self)(self.grid, self.values - level, *rest)

    def weights(self, levels: Floats | float) -> Floats:
        """(windows,) precisions, less for a window that lies far from its level."""
        return (_FREEDOM + 1) / (_FREEDOM * self.variance + (self.values - levels) ** 2)

    def means(self, levels: Floats, starts: Ints) -> tuple[Floats, Floats]:
        """(segments,) means near these (windows,) levels, and their standard errors."""
        left = np.where(self.anchored, _RELATIVE, np.ones(len(levels))) * self.systematic
        return _means(self.values, self.weights(levels), left, starts)

    @cached_property
    def is_autocorrelated(self) -> bool:
        """Whether neighbouring windows correlate, as they do in a genome with many changes."""
        z = (self.values - median(self.values)) / np.sqrt(self.variance)
        z = np.minimum(np.maximum(z, -3), 3)
        z -= z.sum() / len(z)
        return bool(lagged_products(z) > _AUTOCORRELATION * (z @ z + _FEW_WINDOWS))

    def gains(self, levels: Floats, starts: Ints, errors: Floats) -> Floats:
        """(segments,) nats for these (windows,) levels against 0, as their errors allow."""
        fits = self.emissions(levels[:, None] * [0, 1])
        gains = np.add.reduceat(np.minimum(fits[:, 1] - fits[:, 0], _NATS_PER_WINDOW), starts)
        gains = np.minimum(gains, _NATS_PER_MEGABASE * np.add.reduceat(self.grid.megabases, starts))
        return np.minimum(gains, (levels[starts] / errors) ** 2 / 2)


@dataclass(frozen=True)
class Segmentation:
    """Segments of some log ratios, with their levels and standard errors."""

    ratios: LogRatios
    """Centred on the level that most of the genome has."""
    starts: Ints
    levels: Floats
    """(segments,) 0 where nothing changed."""
    errors: Floats

    @classmethod
    def of(cls, ratios: LogRatios, levels: Floats = LEVELS) -> Self:
        windows, grid = len(ratios.values), ratios.grid
        step = _UNSTABLE_STEP if ratios.is_autocorrelated else STEP_COST
        costs = np.full(windows, step), np.full(windows, END_COST)
        centre = median(ratios.values)
        for _ in range(2):
            ratios = ratios.shifted(centre)
            path = viterbi(
                ratios.emissions(levels), np.zeros(windows, np.int64), grid.boundaries, *costs
            )
            starts = grid.segment_starts(path)
            means, errors = ratios.means(levels[path], starts)
            # Where half of the genome differs, the median is not the level that most of it has.
            centre = _commonest(means, grid.sizes(starts))
            if abs(centre) < _SAME_LEVEL / 2:
                break
        if (alike := path[starts] == 0).any():
            weight = alike / errors**2
            centre = float(weight @ means / weight.sum())
            ratios = ratios.shifted(centre)
            means -= centre
        return cls(ratios, starts, means * ~alike, errors)

    @cached_property
    def sizes(self) -> Ints:
        return self.ratios.grid.sizes(self.starts)

    @cached_property
    def profile(self) -> Floats:
        """(windows,) the levels."""
        return self.levels.repeat(self.sizes)

    @property
    def sure_profile(self) -> Floats:
        """The same, in the segments that have evidence."""
        return np.repeat(self.levels * (self.evidence > 0), self.sizes)

    @cached_property
    def evidence(self) -> Floats:
        """(segments,) nats for each difference, beyond the cost of its steps."""
        if not self.levels.any():
            return np.zeros(len(self.levels))
        gains = np.maximum(self.ratios.gains(self.profile, self.starts, self.errors), 0)
        # Neighbours of one sign are one event, and share the cost of its two ends.
        sign, opens = np.sign(self.levels), self.ratios.grid.opens_chromosome[self.starts]
        opens[1:] |= sign[1:] != sign[:-1]
        event = opens.cumsum() - 1
        totals = np.bincount(event, gains)
        few, many = np.maximum(totals - 2 * STEP_COST, 0), np.maximum(totals - STEP_COST, 0)
        if many.sum() - _UNSTABLE > few.sum():
            few = many * (1 - _UNSTABLE / many.sum())
        return gains * (few / (totals + 1e-9))[event]


def lagged_products(z: Floats) -> Floats:
    """The mean over lags 1 to 3 of sum z_w z_{w+lag}: the sum of squares of runs, without noise."""
    return np.asarray(sum(np.vecdot(z[..., lag:], z[..., :-lag]) for lag in (1, 2, 3)) / 3)


def contiguous_part(effect: LogRatios) -> Floats:
    """(windows,) the segments of a slope by window, with its noise scaled to that of ratios."""
    scale = _TYPICAL_NOISE / np.sqrt(median(effect.variance))
    variances = effect.sampling * scale**2, effect.variance * scale**2
    scaled = LogRatios(effect.grid, effect.values * scale, *variances, effect.systematic * scale)
    found = Segmentation.of(scaled)
    return found.sure_profile / scale


def log_ratios_of(pseudobulk: Floats, grid: Grid) -> LogRatios:
    """From (2, windows) observed and expected molecules."""
    observed, expected = pseudobulk + 0.5
    return LogRatios.of(np.log(observed / expected), 2 / (observed + expected), grid)


def between(one: Floats, other: Floats, grid: Grid) -> LogRatios:
    """The log ratios of one (2, windows) pseudobulk over another."""
    one, other = one + 0.5, other + 0.5
    ratio = (one[0] + other[0]) / (one[1] + other[1])
    values = np.log(one[0] * other[1] / (one[1] * other[0]))
    return LogRatios.of(values, (1 / one[1] + 1 / other[1]) / ratio, grid)


@kernel
def _t_terms(values: Floats, variance: Floats, levels: Floats) -> Floats:
    """1 + t^2 / freedom, for one row of levels or one for each window."""
    terms = np.empty((len(values), levels.shape[1]), np.float32)
    for window in range(len(values)):
        own, precision = levels[window % len(levels)], 1 / (_FREEDOM * variance[window])
        for state in range(len(own)):
            terms[window, state] = 1 + (values[window] - own[state]) ** 2 * precision
    return terms


@kernel
def _means(
    values: Floats, weight: Floats, systematic: Floats, starts: Ints
) -> tuple[Floats, Floats]:
    means, errors = np.empty(len(starts)), np.empty(len(starts))
    for segment in range(len(starts)):
        total = mean = shared = 0.0
        stop = starts[segment + 1] if segment + 1 < len(starts) else len(values)
        for window in range(starts[segment], stop):
            total += weight[window]
            mean += weight[window] * values[window]
            shared += weight[window] * systematic[window]
        sampling = (_FREEDOM + 3) / (_FREEDOM + 1) / total
        means[segment] = mean / total
        errors[segment] = np.sqrt(sampling + (shared / total) ** 2 + _LEAST_ERROR**2)
    return means, errors


@kernel
def _commonest(means: Floats, sizes: Ints) -> float:
    """The mean of the segments about the level that the most windows are near."""
    most = level = 0.0
    for centre in means:
        windows = total = 0.0
        for segment in range(len(means)):
            near = np.exp(-(((means[segment] - centre) / _SAME_LEVEL) ** 2)) * sizes[segment]
            windows, total = windows + near, total + near * means[segment]
        if windows > most:
            most, level = windows, total / windows
    return level
