"""What every source of copy number is reduced to, so that one code finds events in them all."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.loci import Loci
from caisc_engine.genome.windows import Windows

_WINDOWS = 300


@dataclass(frozen=True)
class Contrast:
    """Pools of cells against a baseline, as the Poisson solver takes them.

    A stretch's level is its counts over its exposure, and its copy-number ratio is that level to
    the given `power`.
    """

    counts: Floats
    """(pools, features)"""
    exposure: Floats
    dispersion: Floats
    """(pools,) variance over mean."""
    drift: Floats
    """(pools,) the error of a level that no number of cells or features averages away."""
    power: float = field(default=1.0, kw_only=True)

    def error(self, rows: Ints, exposure: Floats) -> Floats:
        """The standard error of a level near 1, in these rows and with this much exposure."""
        return np.sqrt(self.dispersion[rows] / np.maximum(exposure, 1e-9) + self.drift[rows] ** 2)

    def between(self, first: Ints, stop: Ints) -> tuple[Floats, Floats]:
        """(pools, stretches) the level in each stretch of features, and its standard error."""
        running = np.zeros((2, len(self.counts), self.counts.shape[1] + 1))
        np.cumsum([self.counts, self.exposure], axis=2, out=running[:, :, 1:])
        counts, exposure = running[:, :, stop] - running[:, :, first]
        rows = np.arange(len(counts))[:, None]
        return (counts + 1e-9) / (exposure + 1e-9), self.error(rows, exposure)

    def shifted(self, shift: Floats) -> "Contrast":
        """Against a baseline that is higher by this (features,) log ratio."""
        return replace(self, counts=self.counts * np.exp(-shift / self.power))

    def take(self, pools: Ints) -> "Contrast":
        return Contrast(*(each[pools] for each in self._arrays()), power=self.power)

    def stacked(self, other: "Contrast") -> "Contrast":
        pairs = zip(self._arrays(), other._arrays(), strict=True)
        return Contrast(*map(np.concatenate, pairs), power=self.power)

    def _arrays(self) -> tuple[Floats, ...]:
        return self.counts, self.exposure, self.dispersion, self.drift


def cell_windows(
    loci: Loci, information: Floats | None, fewest: int, names: list[str] | None = None
) -> Windows:
    """The windows in which single cells are shown, of `fewest` features or more on average."""
    return Windows.of(loci, min(_WINDOWS, len(loci) // fewest), information, names)


class Track(Protocol):
    """Evidence that shows copy number only against other cells: expression or ready profiles."""

    @property
    def cells(self) -> list[str]: ...

    @property
    def layout(self) -> Windows: ...

    @property
    def levels(self) -> Floats:
        """(cells, windows) float32, proportional to copy number times a factor for each window."""

    @property
    def least_change(self) -> float:
        """The smallest log ratio that counts as an event."""

    def pool(self, group: Ints, groups: int) -> Floats:
        """One row for each group of cells, -1 being none. Rows add up as the groups do."""

    def contrast(self, pools: Floats, normals: Floats) -> Contrast:
        """Each pool against one or more pools of normal cells."""


def running_mean(values: Floats, boundaries: Ints, reach: int, weights: Floats) -> Floats:
    """Along each row, the weighted mean within `reach` positions on the same chromosome."""
    position, lengths = np.arange(values.shape[-1]), np.diff(boundaries)
    first = np.maximum(position - reach, np.repeat(boundaries[:-1], lengths))
    last = np.minimum(position + reach, np.repeat(boundaries[1:] - 1, lengths))

    def sums(terms: Floats) -> Floats:
        running = np.cumsum(terms, axis=-1)
        return running[..., last] - (running - terms)[..., first]

    return sums(values * weights) / np.maximum(sums(weights), 1e-9)
