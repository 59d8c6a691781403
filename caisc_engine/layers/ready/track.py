"""Copy number from profiles made elsewhere, which are often smoothed and shrunk already."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from caisc_engine.copy_number.contrast import Contrast, cell_windows
from caisc_engine.copy_number.profile import UNPLACED
from caisc_engine.core.aggregate import sum_by_group
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.kernels import in_blocks
from caisc_engine.core.loci import Loci
from caisc_engine.core.sample import Profiles
from caisc_engine.genome.windows import Windows
from caisc_engine.layers.expression.gene_blocks import in_gene_blocks
from caisc_engine.model import Genome

_FEWEST_FEATURES = 20
_FEATURES_PER_WINDOW = 2
_WIDEST_LOG2 = 6.0
_LAGS = 12
# The variance by which kinds of cell differ without any event, over that between single cells.
_SYSTEMATIC = 0.2
_LEAST_SPREAD = 0.01


@dataclass(frozen=True)
class ProfileTrack:
    """The features of this track are its windows."""

    cells: list[str]
    layout: Windows
    levels: Floats
    spread: float
    """The standard deviation of a window's level between the cells of one clone."""
    span: float
    """How many windows the noise takes to become independent."""
    least_change: float

    @classmethod
    def of(cls, profiles: Profiles, clone: Ints, genome: Genome | None) -> Self | None:
        """The track of the cells whose `clone` is not -1; None if there are too few features."""
        columns, loci = _features(profiles, genome)
        rows = np.flatnonzero(clone >= 0)
        if len(columns) < _FEWEST_FEATURES or not len(rows):
            return None
        names = [profiles.features[column] for column in columns.tolist()]
        genes = cell_windows(loci, np.ones(len(loci)), _FEATURES_PER_WINDOW, names)

        def means(start: int, stop: int) -> Floats:
            return genes.means(profiles.values[rows[start:stop]][:, columns])

        levels = _as_ratios(np.vstack(in_blocks(means, len(rows), 256)), profiles.values.min())
        layout = Windows(genes.loci, np.arange(len(genes.edges)), genes.labels())
        spread, span = _noise(levels, clone[rows])
        cells = [profiles.cells[row] for row in rows.tolist()]
        return cls(cells, layout, levels, spread, span, float(np.clip(spread, 0.04, np.log(1.18))))

    def pool(self, group: Ints, groups: int) -> Floats:
        return sum_by_group(self.levels, group, groups)

    def contrast(self, pools: Floats, normals: Floats) -> Contrast:
        # Levels average 1, so a pool's mean is its number of cells.
        cells, normal_cells = (each.mean(axis=1, keepdims=True) + 1e-9 for each in (pools, normals))
        ratio, baselines = pools / cells, np.maximum(normals / normal_cells, 0.05)
        # As in inferCNV, a value within the range of the normal groups is neutral.
        ratio /= np.clip(ratio, baselines.min(axis=0), baselines.max(axis=0))
        variance = self.spread**2 * (1 / cells + 1 / normal_cells.sum() + _SYSTEMATIC)
        exposure = np.ones(ratio.shape) / variance
        rows = np.ones(len(pools))
        return Contrast(exposure * ratio, exposure, self.span * rows, 0 * rows)


def _features(profiles: Profiles, genome: Genome | None) -> tuple[Ints, Loci]:
    """Features without positions are taken in the file's order, as one chromosome."""
    if profiles.placed is None or profiles.loci is None:
        columns = np.arange(len(profiles.features))
        return columns, Loci((UNPLACED,), np.zeros_like(columns), columns + 1, columns + 1)
    names = [profiles.features[column] for column in profiles.placed.tolist()]
    kept = profiles.loci.autosomal() & ~in_gene_blocks(profiles.loci, names, genome)
    return profiles.placed[kept], profiles.loci.take(kept)


def _as_ratios(values: Floats, lowest: float) -> Floats:
    """Values that straddle 0 are log2 ratios; any others are ratios or copies."""
    if lowest < 0 or np.median(values) <= 0:
        values = np.exp2(np.clip(values - np.median(values), -_WIDEST_LOG2, _WIDEST_LOG2))
    return (values / np.maximum(values.mean(axis=1, keepdims=True), 1e-9)).astype(np.float32)


def _noise(levels: Floats, clone: Ints) -> tuple[float, float]:
    """The spread and span of what is left when each clone's mean is taken from its cells."""
    sizes = np.bincount(clone)
    means = sum_by_group(levels, clone, len(sizes)) / np.maximum(sizes, 1)[:, None]
    residual = levels - means.astype(np.float32)[clone]
    width = levels.shape[1]
    # Medians over the windows ignore events that only some of a clone's cells carry.
    covariance = [
        np.median(np.einsum("cw,cw->w", residual[:, lag:], residual[:, : width - lag], dtype=float))
        for lag in range(min(_LAGS, width))
    ]
    variance = max(covariance[0], _LEAST_SPREAD**2 * len(levels))
    span = 1 + 2 * np.maximum(np.minimum.accumulate(covariance[1:]), 0).sum() / variance
    return float(np.sqrt(variance / len(levels))), float(span)
