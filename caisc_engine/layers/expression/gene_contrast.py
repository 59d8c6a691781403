"""Pooled expression against a baseline, made fit for a Poisson model.

Between two kinds of cell a gene differs far more by regulation than by dosage or by chance. So
each gene is weighted by the scatter that was measured among genes like it, its pull is bounded,
and the ratios are compressed until their noise is about symmetric, as a large count's is.
"""

import numpy as np

from caisc_engine.copy_number import dispersion as noise
from caisc_engine.copy_number.contrast import Contrast, running_mean
from caisc_engine.core.arrays import Bools, Floats
from caisc_engine.core.loci import Loci

POWER = 4.0

# With half a molecule added, a count's logarithm is all but unbiased from about two molecules up.
_HALF = 0.5
_FEWEST_MOLECULES = 1.5
_REACH = 20
_LEAST_SCATTER = 0.12
# A gene may stand this far from its neighbours: in standard deviations, and at least in log ratio.
_LEVERAGE, _LEAST_LEVERAGE = 1.5, 0.7
# Neighbouring genes are regulated together, at short range and, more weakly, at any range.
_NEIGHBOURS = 8
_DRIFT_PER_SCATTER = 0.05


def contrast_genes(pools: Floats, normals: Floats, loci: Loci) -> Contrast:
    """`pools` and `normals` are (groups, genes) molecules."""
    boundaries = loci.boundaries()
    difference, sampling, usable = _differences(pools, _blend(pools, normals))
    even = usable / (sampling + 0.25)
    residual = difference - running_mean(difference, boundaries, _REACH, even)
    scatter, variance = _variances(residual, sampling, usable)
    variance += _disagreement(normals)
    weight = usable / variance

    # Protocols and cell types favour long or short genes, and those are not spread evenly.
    length = np.log(np.clip(loci.end - loci.start, 1e3, 1e6))
    local = length - running_mean(length, boundaries, _REACH, np.ones(len(length)))
    slope = (weight * residual) @ local / (weight @ local**2 + 1)
    limit = np.maximum(_LEVERAGE * np.sqrt(variance), _LEAST_LEVERAGE)
    difference += np.clip(residual, -limit, limit) - residual
    difference -= slope[:, None] * (length - length.mean())

    exposure = weight * POWER**2
    counts = exposure * np.exp(difference / POWER)
    exposure *= counts.sum(axis=1, keepdims=True) / (exposure.sum(axis=1, keepdims=True) + 1e-9)
    dispersion = noise.dispersion(counts, exposure, _NEIGHBOURS)
    return Contrast(counts, exposure, dispersion, _DRIFT_PER_SCATTER * scatter / POWER, power=POWER)


def scatter_of(contrast: Contrast) -> Floats:
    """(pools,) the standard deviation of a gene's log ratio that regulation accounts for."""
    return contrast.drift * POWER / _DRIFT_PER_SCATTER


def _blend(pools: Floats, normals: Floats) -> Floats:
    """(pools, genes) molecules: a baseline for each, mostly of the normal groups most like it."""
    if len(normals) == 1:
        return normals
    normals = np.vstack([normals, normals.sum(axis=0)])
    shares, own = (each / (each.sum(axis=1, keepdims=True) + 1e-9) for each in (normals, pools))
    # A fourth root keeps both the strong genes and the empty ones from deciding.
    roots = [np.sqrt(np.sqrt(each)) for each in (own, shares)]
    squares = [np.vecdot(each, each) for each in roots]
    distance = squares[0][:, None] + squares[1] - 2 * roots[0] @ roots[1].T
    mix = np.maximum(distance, 1e-9) ** -4.0
    mix /= mix.sum(axis=1, keepdims=True)
    size = 1 / (mix**2 @ (1 / (normals.sum(axis=1) + 1e-9)))
    return mix @ shares * np.minimum(size, normals[-1].sum())[:, None]


def _disagreement(normals: Floats) -> Floats:
    """(genes,) the variance of log expression between normal groups, beyond what sampling explains.

    A gene that tells one kind of normal cell from another says little about dosage.
    """
    sizes = normals.sum(axis=1) + 1e-9
    weights = sizes / sizes.sum()
    logs = np.log((normals + _HALF * len(sizes) * weights[:, None]) / sizes[:, None])
    squares = (logs - weights @ logs) ** 2
    return np.maximum(weights @ (squares - 1 / (normals + _HALF)), 0)


def _differences(pools: Floats, baseline: Floats) -> tuple[Floats, Floats, Bools]:
    """Each gene's log ratio, the variance that sampling gives it, and whether it has the counts."""
    own, other = (each.sum(axis=1, keepdims=True) + 1e-9 for each in (pools, baseline))
    ratio = (pools + _HALF) / (baseline + _HALF) * (other / own)
    share = (pools + baseline + _HALF) / (own + other)
    usable = share * np.minimum(own, other) >= _FEWEST_MOLECULES
    return np.log(ratio), (1 / own + 1 / other) / share, usable


def _variances(residual: Floats, sampling: Floats, usable: Bools) -> tuple[Floats, Floats]:
    """(pools,) the scatter of regulation, and (pools, genes) that plus a multiple of sampling."""
    squares, variance = residual**2, sampling + 0.25
    for _ in range(2):
        weight = usable / variance**2
        bounded = weight * np.minimum(squares, 6 * variance)
        total = weight.sum(axis=1) + 1e-9
        mean_x, mean_y = np.vecdot(weight, sampling) / total, bounded.sum(axis=1) / total
        spread = np.vecdot(weight * sampling, sampling) / total - mean_x**2
        slope = (np.vecdot(bounded, sampling) / total - mean_x * mean_y) / (spread + 1e-12)
        slope = np.maximum(slope, 0.5)
        floor = np.maximum(mean_y - slope * mean_x, _LEAST_SCATTER**2)
        variance = floor[:, None] + slope[:, None] * sampling
    return np.sqrt(floor), variance
