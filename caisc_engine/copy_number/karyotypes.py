"""Clones' gains and losses, from their pseudobulks' log ratios.

A clone's log ratios are y_c = x_c + e_c: its copy number, and the error of its baseline. Normal
cells of the sample share part of that error, which a regression on them takes out. Related clones
share nearly all of it, so their differences d_c are segmented first, and each is then seen as

    mean over the family of (y - d) + d_c.

One run of the HMM over all clones turns those into events with common breakpoints.
"""

from dataclasses import dataclass, replace

import numpy as np

from caisc_engine.copy_number import calls
from caisc_engine.copy_number.hmm import segment_clones
from caisc_engine.copy_number.log_ratios import (
    END_COST,
    FINE_LEVELS,
    LEVELS,
    STEP_COST,
    LogRatios,
    Segmentation,
    between,
    log_ratios_of,
)
from caisc_engine.copy_number.neutral_level import choose_neutral, neutral_from_dna
from caisc_engine.copy_number.window_counts import WindowCounts
from caisc_engine.core.arrays import Bools, Floats, Ints

# Tuned: the nats beyond the cost of their steps that a clone's events need to make it aneuploid.
_ANEUPLOID_NATS = 4.0
# Tuned: the z of an event in a clone that is known to be aneuploid.
_EVENT_Z = 3.4
# Derived: two clones are alike where they differ by less than one copy in five or six.
_SMALLEST_LOG_RATIO = 0.16
# Tuned: a log ratio that counts however short its segment is.
_AMPLICON = 0.8
# Derived: a clone is diploid only if the loss of this share of the genome, an arm, would have
# stood out by five standard errors.
_ARM, _LARGEST_ERROR = 1 / 50, 0.13
# Tuned: clones are related if they scatter about each other less than this share of what they
# scatter about the atlas. Above the second figure, a systematic error, they are two cell types.
_RELATED, _OTHER_TYPE = 0.7, 0.015
# Tuned: the z within which a clone may be the unchanged one, where related clones differ.
_UNCHANGED_Z = 2.0
# Tuned: the least that a step costs, however many a genome has.
_LEAST_STEP = 3.0
# Tuned: the share of its cost that a step pays where two related clones are known to part.
_KNOWN_STEP = 0.2
# Tuned: the ridge of the regression on normal cells, as a share of each sum of squares.
_RIDGE = 0.05


@dataclass(frozen=True)
class Karyotype:
    """One clone in segments of windows."""

    starts: Ints
    level: Floats
    """(segments,) the natural log of the ratio to the neutral level."""
    error: Floats
    changed: Bools
    call: int
    ratios: LogRatios
    """What was segmented."""
    margin: float = np.inf
    """The log odds of the neutral level over the next best."""

    @property
    def sizes(self) -> Ints:
        return self.ratios.grid.sizes(self.starts)

    @property
    def events(self) -> Floats:
        """(windows,) the level inside events, and 0 outside."""
        return np.repeat(self.level * self.changed, self.sizes)


def can_detect_arm_loss(ratios: LogRatios) -> bool:
    """Whether the loss of an arm would show. A panel of genes has no window on most arms."""
    variance = 1 / (np.sum(1 / ratios.variance) * _ARM) + ratios.systematic**2
    return bool(len(ratios.values) * _ARM >= 1 and variance < _LARGEST_ERROR**2)


def first_calls(sums: Floats, counts: WindowCounts) -> Ints:
    """(pseudobulks,) each by itself against the atlas."""
    own = [log_ratios_of(each, counts.grid) for each in sums]
    changed = [
        x.is_autocorrelated or Segmentation.of(x).evidence.sum() > _ANEUPLOID_NATS for x in own
    ]
    verdicts = [
        np.array(changed, bool),
        np.array([can_detect_arm_loss(each) for each in own], bool),
    ]
    return np.select(verdicts, [calls.ANEUPLOID, calls.DIPLOID], calls.UNCERTAIN)


def normal_clones(sums: Floats, counts: WindowCounts) -> Bools:
    """(pseudobulks,) those that the atlas shows to be diploid, or else that the others do.

    Where the atlas is of little help, let d be the other clones' segments against one clone. Its
    own log ratios have a slope of 0 on -d if it is normal, and of 1 if the events are its own. It
    is normal if the log likelihood ratio exceeds 1 and it is of another cell type than the rest,
    since cells of the tumour's own type might be its ancestors.
    """
    verdicts = first_calls(sums, counts)
    normal = verdicts == calls.DIPLOID
    for clone in (
        np.flatnonzero(verdicts == calls.UNCERTAIN) if len(sums) > 1 and not normal.any() else []
    ):
        contrasts = [between(x, sums[clone], counts.grid) for x in np.delete(sums, clone, axis=0)]
        events = np.mean([Segmentation.of(each).sure_profile for each in contrasts], axis=0)
        own = log_ratios_of(sums[clone], counts.grid)
        events -= np.average(events, weights=1 / own.variance)
        size, level = events @ (events / own.variance), float(np.median(own.values))
        slope = -events @ (own.weights(level) * (own.values - level)) / (size + 1e-9)
        odds = size * (0.5 - slope)
        normal[clone] = odds > 1 and min(each.systematic for each in contrasts) > _OTHER_TYPE
    return normal


def normal_by_alleles(normal: Bools, verdict: Ints, sums: Floats, counts: WindowCounts) -> Bools:
    """`normal_clones`, given their calls from SNPs.

    An imbalanced clone is not normal. Beside one, a balanced clone is, unless the atlas can judge.
    """
    tumour = verdict == calls.ANEUPLOID
    if (normal & ~tumour).any() or not tumour.any():
        return np.asarray(normal & ~tumour)
    judged = np.array([can_detect_arm_loss(log_ratios_of(each, counts.grid)) for each in sums])
    return np.asarray((verdict == calls.DIPLOID) & ~judged)


def find_karyotypes(
    sums: Floats,
    flat: Bools,
    named: Floats,
    found: Floats,
    counts: WindowCounts,
    from_dna: Floats | None = None,
) -> list[Karyotype]:
    """From (pseudobulks, 2, windows) sums of the clones, and of normal cells.

    The `found` normal cells are those of the `flat` clones, so they serve only the others.
    (clones, windows) log ratios `from_dna` give breakpoints and the neutral level.
    """
    controls = {True: named, False: np.concatenate([named, found])}
    own = [
        against_normal_cells(log_ratios_of(each, counts.grid), controls[normal], counts)
        for each, normal in zip(sums, flat.tolist(), strict=True)
    ]
    signals, margins = dict[int, LogRatios](), dict[int, float]()
    known = np.zeros(len(counts.windows), bool)
    if from_dna is not None:
        known[1:] = (abs(np.diff(from_dna)) > _SMALLEST_LOG_RATIO / 2).any(axis=0)
    for family in _families(sums, flat, counts):
        members, differences = list(family), np.array([d for d, _ in family.values()])
        noise = [variance for _, variance in family.values()]
        dna = None if from_dna is None or flat[members[0]] else from_dna.mean(axis=0)
        seen, margin = _as_a_family([own[c] for c in members], differences, noise, counts, dna)
        signals |= dict(zip(members, seen, strict=True))
        margins |= dict.fromkeys(members, margin)
        known[1:] |= np.diff(differences).any(axis=0)
    ordered = [signals[clone] for clone in range(len(sums))]
    return [
        replace(_karyotype(signal, own[clone], flat[clone], path, counts), margin=margins[clone])
        for clone, (signal, path) in enumerate(
            zip(ordered, _paths(ordered, known, counts), strict=True)
        )
    ]


def against_normal_cells(ratios: LogRatios, normal: Floats, counts: WindowCounts) -> LogRatios:
    """Less the error that (pseudobulks, 2, windows) sums of normal cells predict.

    The regression is on steps between neighbouring windows, which copy number hardly moves. Cells
    that are few, or from another protocol, predict nothing and so change nothing.
    """
    if not len(normal) or len(ratios.values) < 4 * len(normal):
        return ratios
    controls = np.log((normal[:, 0] + 0.5) / (normal[:, 1] + 0.5))
    controls -= np.median(controls, axis=1, keepdims=True)
    x, y, pairs = (
        np.diff(controls),
        np.diff(ratios.values),
        ratios.variance[1:] + ratios.variance[:-1],
    )
    weight = 1 / (pairs + y**2 / 5)
    gram = (x * weight) @ x.T
    slopes = np.linalg.solve(gram + np.diag(_RIDGE * gram.diagonal() + 1e-9), (x * weight) @ y)
    return LogRatios.of(ratios.values - slopes @ controls, ratios.sampling, counts.grid)


def _families(
    sums: Floats, flat: Bools, counts: WindowCounts
) -> list[dict[int, tuple[Floats, Floats]]]:
    """By clone: its segmented difference from its family's deepest clone, and the noise of that."""
    families: list[dict[int, tuple[Floats, Floats]]] = []
    for clone in np.argsort(-sums[:, 0].sum(axis=1), kind="stable").tolist():
        alone = log_ratios_of(sums[clone], counts.grid)
        options = [
            (Segmentation.of(ratios), family, other)
            for family in families
            for other in family
            if flat[other] == flat[clone]
            and (ratios := between(sums[clone], sums[other], counts.grid)).systematic
            <= _RELATED * alone.systematic
        ]
        if not options:
            families.append({clone: (np.zeros(len(alone.values)), alone.sampling)})
            continue
        contrast, family, other = min(options, key=lambda x: np.sum(x[0].profile ** 2))
        rest = replace(contrast.ratios, values=contrast.ratios.values - contrast.sure_profile)
        difference = contrast.profile if rest.is_autocorrelated else contrast.sure_profile
        family[clone] = family[other][0] + difference, contrast.ratios.variance
    return families


def _as_a_family(
    members: list[LogRatios],
    differences: Floats,
    noise: list[Floats],
    counts: WindowCounts,
    dna: Floats | None,
) -> tuple[list[LogRatios], float]:
    """Each member's log ratios about the neutral level, and the margin of that level."""
    common = np.array([each.values for each in members]) - differences
    common -= np.median(common - common[0], axis=1, keepdims=True)
    own_scatter = np.min(np.mean(noise[1:] or noise, axis=1)) / 2
    weight = 1 / (np.array([each.sampling.mean() for each in members]) + own_scatter)
    sampling = weight**2 @ [each.sampling for each in members] / weight.sum() ** 2
    trunk = LogRatios.of(weight @ common / weight.sum(), sampling, counts.grid)
    # The neutral level shows best in the member with the fewest changes.
    spread = np.abs(np.diff(np.quantile(trunk.values + differences, [0.15, 0.85], axis=1), axis=0))
    plainest = replace(trunk, values=trunk.values + differences[spread.argmin()])
    profile = Segmentation.of(plainest, FINE_LEVELS)
    level, margin = choose_neutral(profile) if dna is None else neutral_from_dna(profile, dna)
    trunk = replace(trunk, values=profile.ratios.values - differences[spread.argmin()] - level)

    # Where members differ, one of them is probably unchanged. If so, the trunk's error is known.
    starts = counts.grid.segment_starts(np.cumsum(np.diff(differences, prepend=0).any(axis=0)))
    sizes, steps = counts.grid.sizes(starts), differences[:, starts]
    means, errors = trunk.means(
        np.repeat(np.add.reduceat(trunk.values, starts) / sizes, sizes), starts
    )
    alike = abs(steps[:, None] - steps) < _SMALLEST_LOG_RATIO
    costs = ((means + steps) / errors) ** 2 / 2
    unchanged = (costs - np.log(alike.sum(axis=1))).argmin(axis=0), np.arange(len(starts))
    settled = np.repeat(~alike.all(axis=(0, 1)) & (costs[unchanged] < _UNCHANGED_Z**2 / 2), sizes)
    values = np.where(settled, -np.repeat(steps[unchanged], sizes), trunk.values)
    return [
        replace(
            trunk,
            values=values + own,
            anchored=settled & (not can_detect_arm_loss(trunk)),
            variance=np.where(settled, np.minimum(variance, trunk.variance), trunk.variance),
        )
        for own, variance in zip(
            differences, [np.min(noise[1:] or noise, axis=0), *noise[1:]], strict=True
        )
    ], margin


def _paths(signals: list[LogRatios], known: Bools, counts: WindowCounts) -> Ints:
    """A genome with many steps is likelier to have another, so the cost of one is learned."""
    emissions, windows = [each.emissions() for each in signals], len(known)
    paths: Ints = np.zeros((len(signals), windows), np.int64)
    cost = STEP_COST
    for _ in range(2):
        step = cost * np.where(known, _KNOWN_STEP, 1)
        paths = segment_clones(
            lambda clone, _: emissions[clone],
            np.zeros_like(paths),
            counts.grid.boundaries,
            step,
            END_COST,
            paths,
        )
        steps = np.count_nonzero(np.diff(paths), axis=1).max(initial=0)
        cost = np.clip(np.log(windows / (steps + 1)), _LEAST_STEP, STEP_COST)
    return paths


def _karyotype(
    signal: LogRatios, own: LogRatios, flat: bool, path: Ints, counts: WindowCounts
) -> Karyotype:
    starts = counts.grid.segment_starts(path)
    level, error = signal.means(LEVELS[path], starts)
    sign = np.sign(level) * (path[starts] != 0) * (abs(level) > _EVENT_Z * error)
    # Neighbours are one event unless their levels are clearly two.
    steps = abs(np.diff(level)) > _EVENT_Z * np.hypot(error[1:], error[:-1])
    opens = np.append(True, (np.diff(sign) != 0) | (steps & (sign[1:] != 0)))
    opens |= counts.grid.opens_chromosome[starts]
    starts, changed = starts[opens], sign[opens] != 0
    level, error = signal.means(LEVELS[path], starts)
    # A short, modest change is likelier a cluster of related genes.
    gains = signal.gains(
        np.repeat(level, counts.grid.sizes(starts)), starts, np.full(len(starts), 1e-9)
    )
    changed &= (gains > STEP_COST) | (abs(level) > _AMPLICON)
    karyotype = Karyotype(starts, level, error, changed, calls.ANEUPLOID, signal)

    # Unless the clone's own log ratios support the events, it is unknown which clone has them.
    # Each pays for both of its ends only if the clone has already been seen to be flat.
    nats = signal.gains(karyotype.events, starts, error) - (1 + flat) * STEP_COST
    centred = replace(own, values=own.values - np.median(own.values - karyotype.events))
    own_support = np.sum(np.diff(centred.emissions(karyotype.events[:, None] * [0, 1])))
    if own.is_autocorrelated or np.maximum(nats, 0).sum() > _ANEUPLOID_NATS:
        if own_support > _ANEUPLOID_NATS:
            return karyotype
        if not (flat or can_detect_arm_loss(own)):
            return replace(karyotype, call=calls.UNCERTAIN)
    doubt = own.is_autocorrelated or changed.any() or not can_detect_arm_loss(own)
    call = calls.UNCERTAIN if doubt and not flat else calls.DIPLOID
    starts = counts.grid.boundaries[:-1]
    level, error = signal.means(0 * signal.values, starts)
    return Karyotype(starts, level, error, np.zeros(len(starts), bool), call, signal)
