"""Positions of features (genes, bins or windows) along the genome."""

from dataclasses import dataclass

import numpy as np

from caisc_engine.core.arrays import Bools, Floats, Ints

SEX_CHROMOSOMES = ("chrX", "chrY")
MITOCHONDRION = "chrM"


@dataclass(frozen=True)
class Loci:
    """Features sorted by chromosome, start and end. Coordinates are 1-based and inclusive."""

    chromosomes: tuple[str, ...]
    """Names in genome order, spelled as UCSC does: chr1, chr2, ..., chrX, chrY, chrM."""
    chrom: Ints
    """(features,) index into `chromosomes`."""
    start: Ints
    end: Ints

    def __len__(self) -> int:
        return len(self.chrom)

    def take(self, features: Ints | Bools) -> "Loci":
        """A subset, which must keep the order."""
        return Loci(
            self.chromosomes, self.chrom[features], self.start[features], self.end[features]
        )

    def boundaries(self) -> Ints:
        """Where each chromosome that has features starts, then the number of features."""
        return np.append(np.flatnonzero(np.diff(self.chrom, prepend=-1)), len(self))

    def autosomal(self) -> Bools:
        """(features,) true off X, Y and the mitochondrion."""
        others = (*SEX_CHROMOSOMES, MITOCHONDRION)
        return np.array([name not in others for name in self.chromosomes], dtype=bool)[self.chrom]


def smoother(chrom: Ints, by_distance: tuple[int, ...]) -> Floats:
    """(features, features) right-multiply for weighted moving means within each chromosome."""
    index = np.arange(len(chrom))
    apart = np.minimum(abs(index - index[:, None]), len(by_distance))
    weights = np.append(by_distance, 0)[apart] * (chrom == chrom[:, None])
    return np.asarray(weights / weights.sum(axis=0), np.float32)
