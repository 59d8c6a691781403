"""What every source of copy number is reduced to, so that one code finds events in them all."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.loci import Loci

WINDOWS = 300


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


@dataclass(frozen=True)
class Layout:
    """Features along the genome, and the windows in which single cells are measured."""

    loci: Loci
    edges: Ints
    """(windows + 1,) the first feature of each window, then the number of features."""
    names: list[str] | None = None
    """The features' names, unless they are DNA bins."""

    @classmethod
    def of(
        cls, loci: Loci, information: Floats, fewest: int, names: list[str] | None = None
    ) -> "Layout":
        """About `WINDOWS` windows of equal information, of `fewest` features or more on average."""
        boundaries = loci.boundaries()
        running = np.append(0, np.cumsum(information)).round(6)
        size = running[-1] / max(1, min(WINDOWS, len(loci) // fewest))
        cuts = [
            np.linspace(low, high, max(1, round((high - low) / size)) + 1)[1:-1]
            for low, high in zip(running[boundaries[:-1]], running[boundaries[1:]], strict=True)
        ]
        return cls(loci, np.union1d(boundaries, np.searchsorted(running, np.hstack(cuts))), names)

    def windows(self) -> Loci:
        first = self.edges[:-1]
        ends = np.maximum.reduceat(self.loci.end, first)
        return Loci(self.loci.chromosomes, self.loci.chrom[first], self.loci.start[first], ends)

    def window_names(self) -> list[str]:
        """Each window's first and last feature, or else its coordinates."""
        if names := self.names:
            ends = zip(self.edges[:-1].tolist(), self.edges[1:].tolist(), strict=True)
            return [names[a] if b - a == 1 else f"{names[a]}..{names[b - 1]}" for a, b in ends]
        windows = self.windows()
        places = zip(windows.chrom, windows.start, windows.end, strict=True)
        return [f"{windows.chromosomes[chrom]}:{start}-{end}" for chrom, start, end in places]

    def window_means(self, values: Floats) -> Floats:
        """From (rows, features) to (rows, windows)."""
        return np.add.reduceat(values, self.edges[:-1], axis=1) / np.diff(self.edges)


class Track(Protocol):
    """Evidence that shows copy number only against other cells: expression or ready profiles."""

    @property
    def cells(self) -> list[str]: ...

    @property
    def layout(self) -> Layout: ...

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
