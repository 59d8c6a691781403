"""The expression model's formulas, cell by cell and window by window."""

import numpy as np
from scipy import stats


def log_likelihoods(counts, ratios):
    """(cells, profiles) multinomial log likelihoods, less those under the first profile."""
    scores = np.empty((len(counts.depth), len(ratios)))
    for cell, profile in np.ndindex(scores.shape):
        shares = counts.expected[counts.state[cell]].astype(float) * ratios[profile]
        observed = counts.observed[cell].astype(int)
        scores[cell, profile] = stats.multinomial.logpmf(
            observed, observed.sum(), shares / shares.sum()
        )
    return scores - scores[:, :1]


def best_run(values):
    """The run of three windows or more in which different windows covary most."""

    def z(first, stop):
        pairs = [(v, w) for v in range(first, stop) for w in range(v + 1, stop)]
        products = sum(values[:, v] @ values[:, w] for v, w in pairs)
        variance = sum(np.sum(values[:, v] ** 2) * np.mean(values[:, w] ** 2) for v, w in pairs)
        return products / np.sqrt(variance)

    windows = values.shape[1]
    return max((z(a, b), a, b) for a in range(windows) for b in range(a + 3, windows + 1))
