"""Allelic imbalance, as germline SNPs measure it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.loci import Loci
from caisc_engine.genome.windows import Windows

# Derived: the commoner haplotype's share of n+n, 2+1, 3+1 and n+0 copies.
MAJOR_SHARES = np.array([1 / 2, 2 / 3, 3 / 4, 1])


@dataclass(frozen=True)
class CloneAlleles:
    """One clone. The arrays are (windows,), and the evidence is in nats, which add up."""

    windows: Windows
    major_share: Floats
    """That of the commoner haplotype, from 0.5 to 1."""
    mirrored: Bools
    """True where it is the other haplotype than in the deepest clone that is imbalanced."""
    fit: Floats
    """(windows, 4) the log likelihood of each of `MAJOR_SHARES`, less that of `major_share`."""
    reads: Floats | None = None
    """(2, windows) those of each haplotype, if the input counts them in whole bins."""

    @classmethod
    def of(cls, windows: Windows, shares: Floats, path: Ints, fit: Floats, mirrored: Bools) -> Self:
        """From each state's share of one haplotype, and (windows, states) log likelihoods."""
        major, own = np.maximum(shares, 1 - shares), fit[np.arange(len(path)), path]
        folded = [fit[:, np.isclose(major, x)].max(axis=1) - own for x in MAJOR_SHARES]
        return cls(windows, major[path], mirrored, np.column_stack(folded))

    @property
    def against_balance(self) -> Floats:
        return -self.fit[:, 0]

    @property
    def against_loh(self) -> Floats:
        return -self.fit[:, -1]

    @property
    def against_skew(self) -> Floats:
        """The evidence for balance over a share of three in four."""
        return self.fit[:, 0] - self.fit[:, -2]

    @property
    def imbalanced(self) -> Bools:
        return self.major_share > 0.5

    @property
    def starts(self) -> Ints:
        """The first window of each segment."""
        steps = (np.diff(self.major_share) != 0) | np.diff(self.mirrored)
        return np.union1d(self.windows.loci.boundaries()[:-1], np.flatnonzero(steps) + 1)


@dataclass(frozen=True)
class Imbalance:
    """Per-cell arrays follow `rows`."""

    windows: Windows
    rows: Ints
    """The measured cells, as rows of the cell table."""
    calls: Ints
    """(cells,) the codes of `calls`, from alleles alone."""
    clones: Sequence[CloneAlleles | None]
    """None for a clone with no reads."""
    individual: Ints
    """(k,) from 0. The clones of different people have different numbers."""
    carries: Callable[[Loci], Floats]
    """The (cells, stretches) probability that each cell is imbalanced; NaN where unmeasured."""
