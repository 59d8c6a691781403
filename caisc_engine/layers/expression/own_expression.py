"""What a group's own expression says of its genome, with no baseline at all.

Along a normal genome, the mean log expression of a few hundred neighbouring genes varies little
more than chance allows. An aneuploid genome adds its gains and losses to that. The signal is far
too weak to map events, but it can say which of two groups an event belongs to.
"""

from dataclasses import dataclass

import numpy as np

from caisc_engine.copy_number.contrast import Contrast
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.loci import Loci

# By chance waviness is 1, give or take 0.2; gene regulation alone raises it to about 1.5.
CHANCE_ERROR, NORMAL_WAVINESS = 0.2, 1.5

# The bounds on expression leave this share of a change. Compression keeps levels positive.
_SHOWN_SHARE, _COMPRESSION = 0.9, 10.0
_FEWEST_GENES = 600
# Expression is bounded on both sides, at these multiples of the 3,000th strongest gene's.
_PIVOT_RANK, _FLOOR, _CEILING = 3000, 0.1, 8.0
_WEAKEST_GENE = 0.05
_STRETCHES = 32
_NEIGHBOURS = 10


@dataclass(frozen=True)
class OwnExpression:
    genes: Bools
    """(all genes,) those that the sample expresses."""
    values: Floats
    """(groups, all genes) log expression less what length and density predict; 0 elsewhere."""
    spread: Floats
    """(groups,) the standard deviation of those values."""
    waviness: Floats
    """(groups,) the variance of long stretches, over what short ones lead one to expect."""

    def trace(self, groups: Ints, profiles: Floats) -> Floats:
        """How far each group follows its row of (groups, all genes), in standard errors."""
        shown = profiles[:, self.genes]
        error = self.spread[groups] * shown.std(axis=1) * np.sqrt(shown.shape[1])
        return np.vecdot(self.values[groups], profiles) / (error + 1e-9)


def own_expression(pools: Floats, loci: Loci) -> OwnExpression | None:
    """`pools` is (groups, genes) molecules. None if too few genes are expressed."""
    total = pools.sum(axis=0)
    rank = min(_PIVOT_RANK, int(np.count_nonzero(total)) // 4 + 1)
    pivot = np.partition(total, -rank)[-rank]
    genes = total > _WEAKEST_GENE * pivot
    if genes.sum() < _FEWEST_GENES:
        return None
    own_pivot = np.partition(pools, -rank, axis=1)[:, [-rank]]
    bounded = np.minimum(pools[:, genes], _CEILING * np.maximum(own_pivot, 1))
    logs = np.log(bounded + np.maximum(_FLOOR * own_pivot, 0.5))
    terms = _covariates(loci)[genes]
    logs -= (terms @ np.linalg.lstsq(terms.T @ terms, (logs @ terms).T)[0]).T
    values = np.zeros(pools.shape)
    values[:, genes] = logs
    return OwnExpression(genes, values, logs.std(axis=1), _waviness(logs))


def own_contrast(pool: Floats, loci: Loci, features: Bools) -> Contrast | None:
    """The (1, genes) pool against a flat genome, on these features."""
    own = own_expression(pool, loci)
    if own is None:
        return None
    exposure = own.genes[None, features] / (own.spread + 1e-9) ** 2
    counts = exposure * np.maximum(1 + own.values[:, features] / _COMPRESSION, 0)
    noise = np.full(1, NORMAL_WAVINESS / _COMPRESSION**2)
    return Contrast(counts, exposure, noise, np.zeros(1), power=_COMPRESSION / _SHOWN_SHARE)


def _covariates(loci: Loci) -> Floats:
    """(genes, 4) a constant, log length and its square, and the log density of genes nearby."""
    length = np.log(np.maximum(loci.end - loci.start, 1) / 30_000)
    position = loci.start + loci.chrom * 1e10
    nearby = np.searchsorted(position, position + 2e6) - np.searchsorted(position, position - 2e6)
    return np.column_stack([np.ones(len(loci)), length, length**2, np.log(nearby)])


def _waviness(values: Floats) -> Floats:
    width = values.shape[1] // _STRETCHES
    running = np.cumsum(np.hstack([values, values[:, :width]]), axis=1)
    long, short = (running[:, size:] - running[:, :-size] for size in (width, _NEIGHBOURS))
    steps = short[:, _NEIGHBOURS:] - short[:, :-_NEIGHBOURS]
    expected = np.mean(steps**2, axis=1) / (2 * _NEIGHBOURS)
    return np.mean(long**2, axis=1) / width / (expected + 1e-9)
