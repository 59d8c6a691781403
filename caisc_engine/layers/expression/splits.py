"""Whether two groups of cells are different clones, by their expression.

A split must be found twice. The groups' pseudobulks must differ in some segments; and cells that
are sorted by the odd windows of those segments must differ as much in the even ones, and the other
way round. The second test needs no labels, so a cut through one cloud of cells gains nothing. The
evidence is the lesser of the two, in nats, and both grow with the cells.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, ndtr

from caisc_engine.clustering.mixture.model import NO_EVIDENCE, SplitTest
from caisc_engine.copy_number.log_ratios import (
    STEP_COST,
    Segmentation,
    between,
    lagged_products,
)
from caisc_engine.copy_number.window_counts import WindowCounts
from caisc_engine.core.aggregate import others_in_group, sum_by_group
from caisc_engine.core.arrays import Bools, Floats, Ints

# Tuned: the nats that a split must gain, beyond the cost of finding its segments.
_MARGIN = 3.0
# Tuned: the share of a difference that may replicate with no clone behind it, as a gradient does.
_GRADIENT = 0.3
# Derived: a cell with more of the tumour's RNA than this is a tumour cell.
_MOST_AMBIENT = 0.5
# Tuned: more changes than a few cells share by chance.
_MANY_SEGMENTS = 5
# Derived: a split's z has an error of 1 in this sample, and again in another.
_Z_SPREAD = np.sqrt(2)
# Tuned: private events' variance in a side's mean is multiplied by this, as the search chose it.
_SELECTION = 5.0
# Tuned: how many cells' worth of belief a state's share of a side starts from.
_STATE_PRIOR = 4.0
_TESTED_CELLS, _CELLS_FOR_VARIANCE = 3000, 100


def test_split(counts: WindowCounts, tumour: Floats, left: Ints, right: Ints) -> SplitTest:
    """`tumour` is (windows,) log ratios of the tumour's RNA, of which any droplet may hold some."""
    left, right = left[counts.depth[left] > 0], right[counts.depth[right] > 0]
    if min(len(left), len(right)) < 2:
        return NO_EVIDENCE
    side = np.full(len(counts.depth), -1)
    side[left], side[right] = 0, 1
    sums = counts.pseudobulks(side, 2)
    ratios = between(sums[0], sums[1], counts.grid)
    if not Segmentation.of(ratios).evidence.any():
        return NO_EVIDENCE
    # In an unstable genome some cells share an event by chance, and a search picks them.
    by_chance = _private_variance(counts, left, right) * (
        _SELECTION / len(left) + _SELECTION / len(right)
    )
    contrast = Segmentation.of(
        replace(ratios, systematic=np.sqrt(ratios.systematic**2 + by_chance))
    )
    if not (segments := int(np.count_nonzero(contrast.evidence))):
        return NO_EVIDENCE
    rows = np.concatenate([left[:_TESTED_CELLS], right[:_TESTED_CELLS]])
    is_left = np.arange(len(rows)) < len(left[:_TESTED_CELLS])
    ratio = (sums[:, 0].sum(axis=0) + 0.5) / (sums[:, 1].sum(axis=0) + 0.5)
    both = counts.take(rows)
    dosage, precision = _dosage_by_parity(both, ratio, contrast.sure_profile)
    z = _replication(dosage, precision, is_left, both.state)
    replicated = np.sign(z) * z**2 / 2 - STEP_COST * np.sqrt(segments)
    nats = min(float(contrast.evidence.sum()), _beyond_ambient(contrast, tumour), replicated)
    separation = precision.sum(axis=1).mean() / (2 / len(left) + 2 / len(right))
    if nats <= 0:
        return NO_EVIDENCE
    costs = 2 * STEP_COST
    chance = ndtr((np.sqrt(2 * (nats + costs)) - np.sqrt(2 * (_MARGIN + costs))) / _Z_SPREAD)
    # The best of many failed candidates looks better than it is.
    chance /= 1 if nats > _MARGIN else 2
    return SplitTest(
        float(separation * chance),
        bool(nats > _MARGIN),
        float(chance),
        segments >= _MANY_SEGMENTS,
    )


def _private_variance(counts: WindowCounts, *sides: Ints) -> float:
    """The mean square of the log ratios by which cells differ from their side, noise aside."""
    shared = depth = cells = 0.0
    for side in sides:
        own = counts.take(side[:_CELLS_FOR_VARIANCE])
        z = own.residuals(own.mean_ratio(), 4)
        shared += float(lagged_products(z).sum())
        depth, cells = depth + own.depth.sum() * (1 - 1 / len(z)), cells + len(z)
    return max(shared - np.sqrt(z.shape[1] * cells), 0) / depth


def _beyond_ambient(contrast: Segmentation, tumour: Floats) -> float:
    """The evidence for a difference that more or less of the tumour's RNA does not explain."""
    ratios, weight = contrast.ratios, contrast.ratios.weights(contrast.profile)
    tumour = tumour - np.average(tumour, weights=weight)
    share = (weight * tumour) @ ratios.values / (weight @ tumour**2 + 1e-9)
    if abs(share) > _MOST_AMBIENT:
        return np.inf
    rest = replace(ratios, values=ratios.values - share * tumour)
    return float(Segmentation.of(rest).evidence.sum())


def state_prior(posterior: Floats, state: Ints, share: float, cells: float) -> Floats:
    """(cells, n) log odds from the other cells of each one's state, and `cells` more at `share`."""
    others = others_in_group(posterior, state)
    return np.asarray(
        logit((others + cells * share) / (np.bincount(state)[state, None] - 1 + cells))
    )


def _dosage_by_parity(
    counts: WindowCounts, ratio: Floats, profile: Floats
) -> tuple[Floats, Floats]:
    """(cells, 2) how much of `profile` is in odd and in even windows, and the precisions."""
    half = np.arange(len(profile))[:, None] % 2 == [0, 1]
    terms = np.hstack([half * profile[:, None] ** power for power in range(3)])
    moments = (counts.expected * ratio) @ terms
    mean, square = (moments[:, at : at + 2] / (moments[:, :2] + 1e-9) for at in (2, 4))
    variance = (square - mean**2)[counts.state] + 1e-9
    sums = counts.times(terms[:, :4])
    depth = sums[:, :2] + 1e-3
    return (sums[:, 2:] / depth - mean[counts.state]) / variance, depth * variance


def _replication(dosage: Floats, precision: Floats, is_left: Bools, state: Ints) -> float:
    """The z of one half's slope on the other's posterior, beyond `_GRADIENT`; the mean of both."""
    means = [np.average(dosage[side], 0, precision[side]) for side in (~is_left, is_left)]
    middle, share, states = (means[0] + means[1]) / 2, is_left.mean(), state.max() + 1
    odds = precision * (means[1] - means[0]) * (dosage - middle)
    posterior = expit(odds + logit(share))
    for _ in range(3):  # each half's prior comes from that half alone
        posterior = expit(odds + state_prior(posterior, state, share, _STATE_PRIOR))
    # One cell's own event must not pass for a clone's.
    reach = 0.5 + 3 / np.sqrt(precision)
    dosage = np.clip(dosage - middle, -reach, reach)
    weight = 1 / (1 / precision + 0.01)
    x, y = (each - np.average(each, 0, weight) for each in (posterior[:, ::-1], dosage))
    information = np.sum(weight * x * x, axis=0) + 1e-9
    slope = np.sum(weight * x * y, axis=0) / information
    # Errors may be each cell's own, or shared by its state.
    errors = y - slope * x
    by_cell = np.sum(weight * errors**2, axis=0) / (len(x) - 2) * information
    by_state = np.sum(sum_by_group(weight * x * errors, state, states) ** 2, axis=0)
    return float(
        np.mean((slope - _GRADIENT) * information / np.sqrt(np.maximum(by_cell, by_state)))
    )
