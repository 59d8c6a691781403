"""CAISC's entropy-weighted sum of distance matrices."""

from dataclasses import dataclass

import numpy as np

from caisc_engine.clustering.pairwise import Pairwise
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.params.clustering import Scaling


@dataclass(frozen=True)
class Term:
    """A layer's part in the fused distance: `weight * (distance - origin) / unit`."""

    distances: Pairwise
    shared: Ints
    """The layer's rows for the cells that all layers share."""
    weight: float
    origin: float
    unit: float


def weigh(layers: list[tuple[Pairwise, Ints]], scaling: Scaling) -> list[Term]:
    """Scale and weigh each layer, given with its rows for the shared cells."""
    contents, scales = [], []
    for distances, shared in layers:
        among_shared = distances.take(shared)
        low, high = among_shared.extremes()
        contents.append(_information(among_shared.row_sums() - low * len(shared)))
        scales.append((low, high - low) if scaling == "minmax" else _mean_and_deviation(distances))
    total = sum(contents)
    weights = [content / total if total else 1 / len(layers) for content in contents]
    return [
        Term(distances, shared, weight, origin, unit or 1.0)
        for (distances, shared), weight, (origin, unit) in zip(layers, weights, scales, strict=True)
    ]


def fuse(terms: list[Term], cells: Ints) -> Pairwise:
    """The weighted sum, among these of the shared cells."""
    fused = Pairwise.zeros(len(cells))
    for term in terms:
        scale = term.weight / term.unit
        fused.add(term.distances, term.shared[cells], scale, -scale * term.origin)
    return fused


def _information(row_sums: Floats) -> float:
    """1 - exp(-1 / H^2), with H the entropy of the rows' shares; 0 for a constant matrix."""
    shares = row_sums[row_sums > 0]
    if len(shares) < 2:
        return 0.0
    shares = shares / shares.sum()
    return float(-np.expm1(-1 / (shares @ np.log2(shares)) ** 2))


def _mean_and_deviation(distances: Pairwise) -> tuple[float, float]:
    """Over all entries of the square matrix, with the sample standard deviation."""
    pairs, diagonal, entries = distances.condensed, distances.diagonal, len(distances) ** 2
    mean = (2 * pairs.sum() + diagonal.sum()) / entries
    squares = 2 * (pairs @ pairs) + diagonal @ diagonal - entries * mean**2
    return float(mean), float(np.sqrt(max(squares, 0) / (entries - 1)))
