"""Minor copy numbers, where DNA has counted the total and reads are counted by haplotype in bins.

A bin with m of its t copies from one haplotype shows that one in the share

    p = e + (1 - 2e) m / t

of a clone's reads, as a beta-binomial that is mirrored, since bins are not phased to each other.
Errors of phase within a bin make e large, so it is fitted to the sample, with the dispersion.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import betaln

from caisc_engine.copy_number.hmm import viterbi
from caisc_engine.copy_number.imbalance import CloneAlleles
from caisc_engine.copy_number.profile import CloneProfile
from caisc_engine.core.arrays import Floats, Ints

# Conventional: the values of e to try, and of the beta distribution's concentration.
_ERRORS, _CONCENTRATIONS = np.arange(0.01, 0.2, 0.01), (30, 100, 300, 1000)
# Conventional: the states, the nats for a step, and the most that one bin may say against a state.
_MINOR, _STEP_COST, _MOST_NATS = np.arange(5), 3.0, 10.0


def with_counted_copies(
    profiles: Sequence[CloneProfile | None], clones: Sequence[CloneAlleles | None]
) -> list[CloneAlleles | None]:
    """The clones' alleles, in whole copies wherever both inputs allow that."""
    counted = {
        at: (alleles, alleles.reads, total)
        for at, (profile, alleles) in enumerate(zip(profiles, clones, strict=True))
        if profile and profile.neutral_copies is not None and alleles and alleles.reads is not None
        for total in [profile.at(alleles.windows.loci, profile.neutral_copies + profile.steps, 0)]
    }

    def score(noise: tuple[float, int]) -> float:
        fits = (_emissions(reads, total, *noise) for _, reads, total in counted.values())
        return float(sum(np.logaddexp.reduce(fit, axis=1).sum() for fit in fits))

    noise, found = max(product(_ERRORS.tolist(), _CONCENTRATIONS), key=score), list(clones)
    for at, (alleles, reads, total) in counted.items():
        fit = _emissions(reads, total, *noise) * (total > 0)[:, None]
        fit = np.maximum(fit - fit.max(axis=1, keepdims=True), -_MOST_NATS)
        bounds, step = alleles.windows.loci.boundaries(), np.full(len(total), _STEP_COST)
        path = viterbi(fit, np.zeros(len(total), np.int64), bounds, step, 0 * step)
        own, minor = fit[np.arange(len(path)), path], np.minimum(path, total // 2)
        share = np.where(total > 0, 1 - minor / np.maximum(total, 1), 0.5)
        found[at] = replace(
            alleles,
            major_share=share,
            mirrored=alleles.mirrored & (share > 0.5),
            against_balance=own - fit[:, -1],
            against_loh=own - fit[:, 0],
        )
    return found


def _emissions(reads: Floats, total: Ints, error: float, concentration: float) -> Floats:
    """(windows, states) from (2, windows) reads. States past half of the total repeat that one."""
    share = np.minimum(_MINOR, total[:, None] // 2) / np.maximum(total, 1)[:, None]
    a = concentration * (error + (1 - 2 * error) * share)
    b, (x, y) = concentration - a, reads[:, :, None].astype(np.float64)
    return np.asarray(np.logaddexp(betaln(x + a, y + b), betaln(y + a, x + b)) - betaln(a, b))
