"""The methods that the DNA stage is compared with: CBS, and least-squares total variation."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from caisc_engine.copy_number import poisson_tv
from caisc_engine.copy_number.segments import Segments, steps
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.sample import BinCounts

# Each cell over its mean, lowess on GC, then DNAcopy with its defaults on the log ratios.
_CBS = """
suppressMessages(library(DNAcopy))
set.seed(1)
bins <- read.table("bins.txt", col.names = c("chrom", "gc"))
size <- nrow(bins)
counts <- matrix(readBin("counts", "double", file.size("counts") / 8), size)
corrected <- levels <- counts
started <- proc.time()[["elapsed"]]
for (cell in seq_len(ncol(counts))) {
    ratio <- (counts[, cell] + 1) / mean(counts[, cell] + 1)
    if (!anyNA(bins$gc)) {
        curve <- lowess(bins$gc, log(ratio), f = 0.05)
        ratio <- ratio / exp(approx(curve, xout = bins$gc, ties = mean)$y)
    }
    found <- segment(smooth.CNA(CNA(log2(ratio), bins$chrom, seq_len(size))), verbose = 0)$output
    corrected[, cell] <- ratio * counts[, cell] / (counts[, cell] + 1)
    levels[, cell] <- ave(corrected[, cell], rep(seq_len(nrow(found)), found$num.mark))
}
writeBin(c(corrected, levels, proc.time()[["elapsed"]] - started), "answer")
"""


@dataclass(frozen=True)
class CbsFit:
    corrected: Floats
    """(cells, bins) reads after GC correction, around 1."""
    levels: Floats
    """(cells, bins) the mean of each bin's segment."""
    seconds: float
    """Inside R, without its start-up."""


def cbs(bins: BinCounts) -> CbsFit:
    """Lowess and circular binary segmentation, as in Ginkgo. Needs R with DNAcopy."""
    gc = np.full(len(bins.loci), np.nan) if bins.gc is None else bins.gc
    with TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "bins.txt", np.column_stack([bins.loci.chrom, gc]))
        bins.counts.astype(float).tofile(folder / "counts")
        (folder / "cbs.R").write_text(_CBS)
        subprocess.run(["Rscript", "cbs.R"], cwd=folder, check=True)
        answer = np.fromfile(folder / "answer")
    return CbsFit(*answer[:-1].reshape(2, *bins.counts.shape), answer[-1])


def least_squares_tv(values: Floats, boundaries: Ints, penalty: float) -> Floats:
    """(cells, bins) refitted levels, with `penalty` in standard deviations of the noise.

    With every count 1 and the values as exposure, the Poisson model's optimality conditions are
    those of least squares in 1/x, so the two have the same steps.
    """
    noise = 1.4826 * np.median(np.abs(np.diff(values)), axis=1, keepdims=True) / np.sqrt(2)
    ones = np.ones(values.shape)
    solution = poisson_tv.solve(ones, values + 1, boundaries, penalty * noise)
    segments = Segments.from_starts(steps(solution, boundaries), values, ones)
    return segments.expand(segments.level)


def at_ploidy(levels: Floats, ploidy: Floats) -> Ints:
    """Whole copy numbers, given each cell's ploidy."""
    return np.round(levels * (ploidy / levels.mean(axis=1))[:, None]).astype(int)


def grid_ploidy(levels: Floats) -> Floats:
    """(cells,) Ginkgo's rule: the multiplier that leaves the least squared error on rounding."""
    grid = np.arange(1.5, 6.01, 0.05)
    scaled = (levels / levels.mean(axis=1, keepdims=True) * ploidy for ploidy in grid)
    return grid[np.argmin([((each - each.round()) ** 2).sum(axis=1) for each in scaled], axis=0)]
