"""DENDRO's filters and distance on dense (cells, variants) arrays, term by term."""

import numpy as np
from scipy.stats import betabinom, binom


def filter_counts(alt, depth, called):
    """The kept cells, and the three arrays cut down to the kept cells and variants."""
    cells, calls = len(alt), called.sum(axis=0)
    variants = (calls > max(1, 0.05 * cells)) & (calls < 0.95 * cells)
    totals = depth[:, variants].sum(axis=1)
    reach = 5 * totals.std(ddof=1)
    kept = (totals > max(0, round(totals.mean() - reach))) & (totals < round(totals.mean() + reach))
    return kept, *(matrix[kept][:, variants] for matrix in (alt, depth, called))


def dense_distance(alt, depth, called):
    """The kept cells and their distances, in log space, one row of the result at a time."""
    kept, alt, depth, called = filter_counts(alt, depth, called)
    with np.errstate(all="ignore"):
        covered = (depth > 0).sum(axis=0)
        fractions = alt / depth
        mean = np.nansum(fractions, axis=0) / covered
        variance = np.nansum((fractions - mean) ** 2, axis=0) / (covered - 1)
        size = mean * (1 - mean) / variance - 1
        a, b = mean * size, (1 - mean) * size
        usable = (a > 0) & (b > 0) & np.isfinite(a + b) & (variance > 1e-24)
        alt, depth, share = alt[:, usable], depth[:, usable], called[:, usable].mean(axis=0)
        log_lacks, log_carries = np.log1p(-share), np.log(share)

    error = binom.logpmf(alt, depth, 0.01)
    carrier = betabinom.logpmf(alt, depth, a[usable], b[usable])
    marginal = np.logaddexp(log_lacks + error, log_carries + carrier)
    distances = np.empty((len(alt), len(alt)))
    for cell in range(len(alt)):
        same = np.logaddexp(log_lacks + error[cell] + error, log_carries + carrier[cell] + carrier)
        distances[cell] = np.logaddexp(0, marginal[cell] + marginal - same).sum(axis=1)
    distances -= distances[~np.eye(len(alt), dtype=bool)].min(initial=np.inf) - 1
    np.fill_diagonal(distances, 0)
    return kept, distances
