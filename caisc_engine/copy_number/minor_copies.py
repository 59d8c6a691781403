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
from caisc_engine.copy_number.imbalance import MAJOR_SHARES, CloneAlleles
from caisc_engine.copy_number.profile import CloneProfile
from caisc_engine.core.arrays import Floats, Ints

# Conventional: the values of e to try, and of the beta distribution's concentration.
_ERRORS, _CONCENTRATIONS = np.arange(0.01, 0.2, 0.01), (30, 100, 300, 1000)
# Conventional: the states, the nats for a step, and the most that one bin may say against a state.
_MINOR, _STEP_COST, _MOST_NATS = np.arange(5), 3.0, 10.0
# Conventional: while e is fitted, a bin may have a share that its total does not allow. Otherwise
# the 3+1 of an unseen doubling would pass for 2+0 with a large e.
_PRIOR = np.log([1] * len(_MINOR) + [0.1] * len(MAJOR_SHARES))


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
        fits = (_emissions(x, _shares(total), *noise) for _, x, total in counted.values())
        return float(sum(np.logaddexp.reduce(fit + _PRIOR, axis=1).sum() for fit in fits))

    noise, found = max(product(_ERRORS.tolist(), _CONCENTRATIONS), key=score), list(clones)
    for at, (alleles, reads, total) in counted.items():
        states = _shares(total)
        fit = _emissions(reads, states, *noise) * (total > 0)[:, None]
        fit = np.maximum(fit - fit.max(axis=1, keepdims=True), -_MOST_NATS)
        fit, by_share = fit[:, : len(_MINOR)].copy(), fit[:, len(_MINOR) :]
        # Where the total steps, either haplotype may have.
        step = _STEP_COST * (np.diff(total, prepend=0) == 0)
        bounds = alleles.windows.loci.boundaries()
        path = viterbi(fit, np.zeros(len(total), np.int64), bounds, step, 0 * step)
        chosen = np.arange(len(path)), path
        share = np.where(total > 0, 1 - states[chosen], 0.5)
        found[at] = replace(
            alleles,
            major_share=share,
            mirrored=alleles.mirrored & (share > 0.5),
            fit=by_share - fit[chosen][:, None],
        )
    return found


def _shares(total: Ints) -> Floats:
    """(windows, states) m / t, where states past half of the total repeat that one, and then the
    rarer haplotype's share at each of `MAJOR_SHARES`."""
    counted = np.minimum(_MINOR, total[:, None] // 2) / np.maximum(total, 1)[:, None]
    return np.hstack([counted, np.tile(1 - MAJOR_SHARES, (len(total), 1))])


def _emissions(reads: Floats, share: Floats, error: float, concentration: float) -> Floats:
    """(windows, states) from (2, windows) reads, and (windows, states) m / t."""
    a = concentration * (error + (1 - 2 * error) * share)
    b, (x, y) = concentration - a, reads[:, :, None].astype(np.float64)
    return np.asarray(np.logaddexp(betaln(x + a, y + b), betaln(y + a, x + b)) - betaln(a, b))
