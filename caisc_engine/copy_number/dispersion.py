"""How much noisier than Poisson a row of counts is, judged from neighbours.

Given the total of two neighbours with one level, its split is binomial. So

    (y_i e_j - y_j e_i)^2 / (e_i e_j (y_i + y_j))

is phi times a chi-square with one degree of freedom, at any depth. Its mean is trimmed of steps.
"""

import numpy as np

from caisc_engine.core.arrays import Floats
from caisc_engine.core.kernels import vector_kernel

# Tuned: squared differences beyond this many times their mean are taken for steps, not noise.
_TRIM = 8.0
# Derived: the mean of a chi-square with one degree of freedom that is trimmed by that rule.
_TRIMMED_MEAN = 0.948


def dispersion(counts: Floats, exposure: Floats, span: int = 1) -> Floats:
    """(rows,) variance over mean, at least 1, of sums over `span` positions.

    `counts` and `exposure` are (rows, positions), both 0 where masked. Noise that runs in waves
    shows only at a longer span.
    """
    return _dispersion(
        np.ascontiguousarray(counts, np.float64), np.ascontiguousarray(exposure, np.float64), span
    )


@vector_kernel
def _dispersion(counts: Floats, exposure: Floats, span: int) -> Floats:
    blocks = counts.shape[1] // span
    result = np.ones(len(counts))
    y, e, scores = np.empty(blocks), np.empty(blocks), np.empty(max(blocks - 1, 0))
    for row in range(len(counts)):
        for block in range(blocks):
            y[block] = e[block] = 0.0
        for offset in range(span):
            for block in range(blocks):
                y[block] += counts[row, block * span + offset]
                e[block] += exposure[row, block * span + offset]
        pairs = 0.0
        for i in range(len(scores)):
            variance = e[i] * e[i + 1] * (y[i] + y[i + 1])
            difference = y[i] * e[i + 1] - y[i + 1] * e[i]
            scores[i] = difference * difference / variance if variance > 0 else np.inf
            pairs += 1.0 if scores[i] < np.inf else 0.0
        # Rising from Poisson noise, the ceiling stops short of the steps even if they are many.
        ceiling = _TRIM * _TRIMMED_MEAN
        while True:
            total = kept = 0.0
            for i in range(len(scores)):
                total += scores[i] if scores[i] < ceiling else 0.0
                kept += 1.0 if scores[i] < ceiling else 0.0
            mean = max(total / max(kept, 1.0), _TRIMMED_MEAN)
            if 2 * kept < pairs:
                ceiling *= _TRIM
            elif _TRIM * mean > 1.02 * ceiling:
                ceiling = _TRIM * mean
            else:
                break
        result[row] = mean / _TRIMMED_MEAN
    return result
