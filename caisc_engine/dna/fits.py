"""What the DNA stage hands to the clustering, the description of clones and the exports."""

from dataclasses import dataclass

from caisc_engine.arrays import Bools, Floats, Ints
from caisc_engine.results.dna import DnaReport
from caisc_engine.sample import BinCounts


@dataclass(frozen=True)
class CellFits:
    """Each cell fitted alone. Rows follow `bins.cells`."""

    bins: BinCounts
    ratio: Floats
    """(cells, bins) float32 fitted copy number over the cell's mean; NaN where masked."""
    dispersion: Floats
    """(cells,) the variance of a count over its mean; 1 is Poisson."""
    low_quality: dict[int, str]
    """Why a cell is unusable, by row."""

    def exposure(self, rows: Ints) -> Floats:
        """(rows, bins) the reads expected at a ratio of 1; 0 where masked."""
        raise NotImplementedError

    def usable_bins(self) -> Bools:
        """(bins,) false for a bin that is masked in every cell."""
        raise NotImplementedError


@dataclass(frozen=True)
class CopyNumber:
    """The final calls, with strength shared inside each clone. Rows follow `bins.cells`."""

    fits: CellFits
    copies: Ints
    """(cells, bins) int16; -1 where masked, and throughout a low-quality cell."""
    ploidy: Floats
    """(cells,) NaN for a low-quality cell."""
    qc: dict[str, Floats]
    """Per-cell figures by column name of `cells.tsv`."""
    report: DnaReport
