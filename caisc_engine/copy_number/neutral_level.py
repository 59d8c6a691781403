"""Which level of a profile is two copies, where only ratios are known.

Ratios alone cannot prove it. The level is chosen that best explains the segments as whole copies
over a ploidy of 2 or 3, with a prior that favours few changes, and gains over losses.
"""

import numpy as np

from caisc_engine.copy_number.log_ratios import Segmentation
from caisc_engine.core.arrays import Floats

_OFFSETS = np.linspace(-0.8, 0.8, 81)
# Tuned: the log prior of each ploidy, and the chance of each change of copies from it.
_PLOIDIES = {2: 0.0, 3: -2.0}
_CHANGES = {-2: 0.02, -1: 0.11, 0: 0.55, 1: 0.2, 2: 0.07, 3: 0.03, 4: 0.02}
# Measured against DNA: expression follows this power of copy number, give or take this log ratio.
RESPONSE, _DOSAGE_ERROR = 0.9, 0.07
# Tuned: the density of levels that are no whole number, as those of subclones are.
_BETWEEN = 0.1
# Conventional: the genome counts as this many independent observations, one per chromosome.
_OBSERVATIONS = 22
# Derived: two levels further apart than this are different answers.
_OTHER_ANSWER = 0.2


def choose_neutral(profile: Segmentation) -> tuple[float, float]:
    """The neutral level of `profile.ratios.values`, and its log odds over the best other one."""
    means = profile.ratios.means(profile.profile, profile.starts)[0]
    variance = (profile.errors**2 + _DOSAGE_ERROR**2)[:, None]
    weight = profile.sizes / profile.sizes.sum() * _OBSERVATIONS

    def log_posterior(ploidy: int) -> Floats:
        changes = np.array([change for change in _CHANGES if ploidy + change > 0])
        distance = means[:, None] - _OFFSETS[:, None, None] - RESPONSE * np.log1p(changes / ploidy)
        density = np.exp(-(distance**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
        mixed = density @ [_CHANGES[change] for change in changes] + _BETWEEN
        return np.asarray(np.log(mixed) @ weight + _PLOIDIES[ploidy])

    scores = np.max([log_posterior(ploidy) for ploidy in _PLOIDIES], axis=0)
    best = _OFFSETS[scores.argmax()]
    margin = scores.max() - scores[abs(_OFFSETS - best) > _OTHER_ANSWER].max()
    near = weight * np.exp(-((means - best) ** 2) / (2 * variance[:, 0])) + 1e-12
    return float(near @ means / near.sum()), float(margin)


def neutral_from_dna(profile: Segmentation, known: Floats) -> tuple[float, float]:
    """The same, given the DNA's (windows,) log ratios. Cells that lack its changes ignore it."""
    values = profile.ratios.values
    spreads = [np.mean(abs(x - np.median(x))) for x in (values - known, values)]
    return (
        (float(np.median(values - known)), np.inf)
        if spreads[0] < spreads[1]
        else choose_neutral(profile)
    )
