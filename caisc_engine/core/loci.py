"""Positions of features (genes, bins or windows) along the genome."""

from dataclasses import dataclass
from itertools import pairwise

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

    def middles(self) -> Floats:
        return (self.start + self.end) / 2

    def spans(self, stretches: "Loci") -> tuple[Ints, Ints]:
        """(stretches,) the first feature that each overlaps, and one past the last."""
        first, stop = np.zeros((2, len(stretches)), int)
        for low, high in pairwise(self.boundaries()):
            if (name := self.chromosomes[self.chrom[low]]) in stretches.chromosomes:
                here = stretches.chrom == stretches.chromosomes.index(name)
                reached = np.maximum.accumulate(self.end[low:high])
                first[here] = low + np.searchsorted(reached, stretches.start[here])
                stop[here] = low + np.searchsorted(
                    self.start[low:high], stretches.end[here], "right"
                )
        return first, stop

    def nearest(self, others: "Loci") -> Ints:
        """(others,) the feature that holds, or is nearest to, each one's middle.

        -1 on a chromosome that has no feature.
        """
        found, middles = np.full(len(others), -1), others.middles()
        for first, stop in pairwise(self.boundaries()):
            if (name := self.chromosomes[self.chrom[first]]) in others.chromosomes:
                here = others.chrom == others.chromosomes.index(name)
                borders = np.sort(self.end[first : stop - 1] + self.start[first + 1 : stop]) / 2
                found[here] = first + np.searchsorted(borders, middles[here])
        return found
