"""Whether a difference between cells runs along chromosomes, as copy number does.

Cell type, cell cycle and batch move scattered genes. The search proposes groups without knowing
the order of the windows, so their order is evidence that it has not used.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.kernels import kernel, vector_kernel
from caisc_engine.genome.windows import smoother

WINDOWS = 400
_FEWEST_FEATURES = 3
_LAGS = 3
# Related genes lie near each other, so a cell type makes longer runs than noise of its size would.
_CLUSTERING = 0.8


@dataclass(frozen=True)
class Contiguity:
    """The order of windows that each hold about the same information."""

    boundaries: Ints
    """Where each chromosome's windows start, then their number."""
    response: Floats
    """(windows,) how far a window's value moves when log copy number rises by one."""
    ceiling: float
    """The most standard deviations that one window counts for, which sets the shortest event."""

    def energy(self, differences: Floats) -> Floats:
        """(rows,) the part of each row's sum of squares that neighbouring windows share."""
        return _shared_energy(np.ascontiguousarray(differences, np.float32), self.boundaries)

    def strongest_run(self, difference: Floats, noise: float) -> tuple[float, float]:
        """The z-score and the log ratio of the run of windows that stands out most.

        `noise` is the variance that sampling alone gives a window of `difference`.
        """
        steps = np.abs(np.diff(difference))
        scatter = max(float(np.median(steps)) / 0.954, 1e-9)  # the median |a - b| of unit normals
        scatter = np.sqrt(scatter**2 + _CLUSTERING * max(0.0, scatter**2 - noise))
        centred = difference - self.response * np.median(difference / self.response)
        z, start, stop = _best_run(
            np.clip(centred / scatter, -self.ceiling, self.ceiling), self.boundaries
        )
        ratios = abs(centred @ self.smoother) / (self.response @ self.smoother)
        return z, float(ratios[start:stop].max())

    @cached_property
    def waves(self) -> tuple[Floats, Ints]:
        """Orthonormal cosines (windows, waves) along each chromosome, and the octave of each."""
        sizes = np.diff(self.boundaries)
        basis = np.zeros((sizes.sum(), sizes.sum()), np.float32)
        for first, size in zip(self.boundaries, sizes, strict=False):
            cosines = np.cos(np.outer(np.arange(size) + 0.5, np.arange(size)) * np.pi / size)
            basis[first : first + size, first : first + size] = cosines / np.linalg.norm(
                cosines, axis=0
            )
        frequency = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
        return basis, np.minimum(-np.log2(frequency), 4).astype(int)

    @cached_property
    def smoother(self) -> Floats:
        """(windows, windows) right-multiply for means of five neighbours."""
        chrom = np.repeat(np.arange(len(self.boundaries) - 1), np.diff(self.boundaries))
        return smoother(chrom, (1, 1, 1))


def window_count(information: Floats) -> int:
    return min(WINDOWS, int(np.count_nonzero(information)) // _FEWEST_FEATURES)


@vector_kernel
def _shared_energy(rows: Floats, boundaries: Ints) -> Floats:
    energy = np.zeros(len(rows))
    for row in range(len(rows)):
        total, pairs = 0.0, 0
        for chromosome in range(len(boundaries) - 1):
            values = rows[row, boundaries[chromosome] : boundaries[chromosome + 1]]
            for lag in range(1, _LAGS + 1):
                for window in range(len(values) - lag):
                    total += values[window] * values[window + lag]
                    pairs += 1
        energy[row] = total * rows.shape[1] / max(pairs, 1)
    return energy


@kernel
def _best_run(scores: Floats, boundaries: Ints) -> tuple[float, int, int]:
    best = (0.0, 0, 1)
    for chromosome in range(len(boundaries) - 1):
        for start in range(boundaries[chromosome], boundaries[chromosome + 1]):
            total = 0.0
            for stop in range(start + 1, boundaries[chromosome + 1] + 1):
                total += scores[stop - 1]
                if abs(total) / np.sqrt(stop - start) > best[0]:
                    best = (abs(total) / np.sqrt(stop - start), start, stop)
    return best
