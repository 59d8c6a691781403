"""The Poisson total-variation model written literally, for one chain."""

import numpy as np


def objective(x, counts, exposure, penalty, sparsity=0.0, baseline=1.0):
    seen = (counts > 0) & (exposure > 0)
    likelihood = (exposure * x).sum() - (counts[seen] * np.log(x[seen])).sum()
    variation = (penalty[:-1] * np.abs(np.diff(x))).sum()
    return likelihood + variation + sparsity * (exposure * np.abs(x - baseline)).sum()


def is_optimal(x, counts, exposure, penalty, sparsity=0.0, baseline=1.0, slack=1e-7):
    """Whether subgradients exist that sum to 0: the Karush-Kuhn-Tucker conditions.

    The running sum of the other terms' subgradients must be +-penalty at a step, within those
    bounds elsewhere, and 0 at the end. Its feasible values form an interval.
    """
    low = high = 0.0
    for i, (value, y, e) in enumerate(zip(x, counts, exposure, strict=True)):
        y = y if e > 0 else 0
        if value < 0 or (y > 0 and value == 0):
            return False
        slope = e - (y / value if y else 0)
        low += slope + sparsity * e * (1 if value > baseline else -1)
        high += slope + sparsity * e * (-1 if value < baseline else 1)
        if value == 0:
            low = -np.inf
        step, limit = (x[i + 1] - value, penalty[i]) if i + 1 < len(x) else (0, 0)
        low = max(low, (limit if step > slack else -limit) - slack)
        high = min(high, (-limit if step < -slack else limit) + slack)
        if low > high:
            return False
    return True
