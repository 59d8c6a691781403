"""What the order of windows adds: copy number comes in runs, and noise does not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.genome.windows import smoother

# Conventional: about 7 Mb each.
WINDOWS = 400
# Tuned: a moving mean reaches one window further for every so many, which makes it about 30 Mb.
_WINDOWS_PER_NEIGHBOUR = 150
_OCTAVES = 4


@dataclass(frozen=True)
class Contiguity:
    """The order of windows that each hold about the same information."""

    chrom: Ints
    """(windows,)"""
    response: Floats
    """(windows,) how far a window's value moves when log copy number rises by one."""

    def shared_energy(self, rows: Floats) -> Floats:
        """(rows,) the part of each row's sum of squares that neighbouring windows share."""
        pairs = (np.diff(self.chrom) == 0).astype(rows.dtype)
        return np.asarray(
            (rows[:, 1:] * rows[:, :-1]) @ pairs * rows.shape[1] / max(pairs.sum(), 1)
        )

    def largest_shift(self, difference: Floats) -> float:
        """The largest log ratio of a run of windows, against the median window."""
        centred = difference - self.response * np.median(difference / self.response)
        return float(np.max(abs(centred @ self.smoother) / (self.response @ self.smoother)))

    @cached_property
    def waves(self) -> tuple[Floats, Ints]:
        """Orthonormal cosines (windows, waves) along each chromosome, and the octave of each."""
        sizes = np.unique_counts(self.chrom).counts
        basis = np.zeros((sizes.sum(), sizes.sum()), np.float32)
        for first, size in zip(sizes.cumsum() - sizes, sizes, strict=True):
            cosines = np.cos(np.outer(np.arange(size) + 0.5, np.arange(size)) * np.pi / size)
            cosines /= np.linalg.norm(cosines, axis=0)
            basis[first : first + size, first : first + size] = cosines
        # By the waves in a chromosome of this many windows, if the genome were cut into `WINDOWS`.
        frequency = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes])
        frequency *= min(1, len(self.chrom) / WINDOWS)
        return basis, np.minimum(-np.log2(frequency), _OCTAVES).astype(int)

    @cached_property
    def smoother(self) -> Floats:
        """(windows, windows) right-multiply for moving means."""
        return smoother(self.chrom, (1,) * (1 + len(self.chrom) // _WINDOWS_PER_NEIGHBOUR))
