"""How noisy each cell is, and which cells cannot be called."""

import numpy as np

from caisc_engine.copy_number.dispersion import dispersion
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.genome.windows import Windows
from caisc_engine.layers.dna.exposure import Exposure

# With fewer reads, after allowing for noise, not even the loss of a large chromosome shows.
_FEWEST_READS = 500
# A cell with more reads than this is kept however deep the others are.
_AMPLE_READS = 20_000
_SHARE_OF_USUAL_READS = 0.01
# Noise beyond Poisson, as a bin's coefficient of variation. Cells above this are very noisy if
# they are also several times noisier than the sample's usual cell.
_TOLERABLE_NOISE = 0.5
_TIMES_USUAL_NOISE = 2.5
_MOST_EMPTY = 0.3
_WAVE_WINDOWS = 300
_QUIET_SHARE = 0.4
_MEDIAN_CHI_SQUARE = 0.455


def wave_dispersion(counts: Floats, exposure: Floats) -> Floats:
    """(rows,) variance over mean, of single bins or of a few together, whichever is larger.

    Amplification makes noise in waves, which neighbouring bins alone would not show.
    """
    counts, exposure = np.asarray(counts, float), np.asarray(exposure, float)
    single = dispersion(counts, exposure)
    span = max(4, counts.shape[1] // 1250)
    # Where steps are frequent and reads are deep, most long spans hold a step.
    return np.clip(dispersion(counts, exposure, span), single, single * span)


def long_dispersion(expected: Exposure, rows: Ints, drift: float) -> Floats:
    """(rows,) variance over mean between neighbouring windows of many bins, beyond `drift`.

    At this span steps are as common as waves. But cells share their steps and not their waves,
    so only the places that are quietest across the cells are used.
    """
    windows = Windows.of(expected.bins.loci, _WAVE_WINDOWS)

    def neighbours(block: Ints) -> Floats:
        y, e = (windows.sums(each) + 1e-6 for each in expected.reads(block))
        level = (y[:, 1:] + y[:, :-1]) / (e[:, 1:] + e[:, :-1])
        poisson = np.maximum(level, 0.25) * np.maximum(level, 1) * (1 / e[:, 1:] + 1 / e[:, :-1])
        beyond_drift = np.diff(y / e) ** 2 / _MEDIAN_CHI_SQUARE - 2 * drift**2 * level**2
        return beyond_drift / poisson

    usable = windows.sums(expected.core) > 0
    pairs = usable[1:] & usable[:-1]
    if not len(rows) or pairs.sum() < _WAVE_WINDOWS / 4:
        return np.ones(len(rows))
    scores = np.vstack(expected.in_blocks(neighbours, rows))[:, pairs]
    typical = np.maximum(np.median(scores, axis=1, keepdims=True), 1)
    step_rate = np.minimum(scores / typical, 10).mean(axis=0)
    return np.median(scores[:, step_rate <= np.quantile(step_rate, _QUIET_SHARE)], axis=1)


def low_quality(reads: Floats, bins: Floats, noise: Floats, empty: Floats) -> dict[int, str]:
    """Why a cell is unusable, by row.

    Each array is (cells,): reads, bins with a count, dispersion, and the share of the genome that
    has almost no reads.
    """
    effective = reads / noise
    variation = np.sqrt((noise - 1) * bins / np.maximum(reads, 1))
    peers = effective >= _FEWEST_READS if effective.max() >= _FEWEST_READS else reads >= 0
    few = max(_FEWEST_READS, min(_AMPLE_READS, _SHARE_OF_USUAL_READS * np.median(reads[peers])))
    noisy = max(_TOLERABLE_NOISE, _TIMES_USUAL_NOISE * np.median(variation[peers]))
    patchy = _MOST_EMPTY + np.median(empty[peers])
    # Poisson noise alone moves the estimate of dispersion this far.
    overdispersed = noise > 1.5
    reasons = {}
    for row in range(len(reads)):
        if reads[row] < few:
            reasons[row] = f"only {reads[row]:,.0f} DNA reads"
        elif empty[row] > patchy:
            reasons[row] = f"no DNA reads in {empty[row]:.0%} of the genome"
        elif effective[row] < _FEWEST_READS or (overdispersed[row] and variation[row] > noisy):
            reasons[row] = f"very noisy DNA counts ({noise[row]:,.0f} times Poisson variance)"
    return reasons
