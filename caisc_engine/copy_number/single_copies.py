"""A second look at the stretches that segmentation left neutral.

Segmentation knows no levels, so it blurs a faint event into its flanks. The commonest events are
one copy lost or gained, and the likeliest run at such a level can be found exactly.
"""

import numpy as np

from caisc_engine.copy_number.contrast import Contrast
from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.kernels import kernel
from caisc_engine.core.loci import Loci

_ONE_LOST, _ONE_GAINED = 0.5, 1.5
# A log likelihood ratio well under that of any clear event.
_LEAST_EVIDENCE = 5.0
# The least length, and the most features per base as a share of the genome's.
_SHORTEST, _SPARSE = 15e6, 0.75


def likeliest_runs(contrast: Contrast, loci: Loci, first: Ints, stop: Ints) -> Ints:
    """In each stretch of the flattened rows, the run most like a loss, and that most like a gain.

    Returns (2, runs): where those that are worth a test start and stop.
    """
    runs = []
    for level in np.power([_ONE_LOST, _ONE_GAINED], 1 / contrast.power):
        evidence = contrast.counts * np.log(level) - contrast.exposure * (level - 1)
        runs.append(_best_runs(evidence.ravel(), first, stop, _LEAST_EVIDENCE))
    found = np.hstack(runs)
    found = found[:, found[1] > found[0]]
    start = found[0] % len(loci)
    return found[:, _is_long_and_sparse(loci, start, start + found[1] - found[0])]


def _is_long_and_sparse(loci: Loci, first: Ints, stop: Ints) -> Bools:
    """Whether each stretch of features is one in which a second look is safe.

    Genes that lie close together are regulated together, and there it would find false events.
    """
    edges = loci.boundaries()
    genome = np.sum(loci.end[edges[1:] - 1] - loci.start[edges[:-1]], dtype=float)
    span = loci.end[stop - 1] - loci.start[first]
    return (span >= _SHORTEST) & ((stop - first) * genome <= _SPARSE * len(loci) * span)


@kernel
def _best_runs(evidence: Floats, first: Ints, stop: Ints, least: float) -> Ints:
    """(2, stretches) the run with the greatest sum, by Kadane's scan; empty if not over `least`."""
    runs = np.zeros((2, len(first)), np.int64)
    for each in range(len(first)):
        start, total, best = first[each], 0.0, least
        for position in range(first[each], stop[each]):
            total += evidence[position]
            if total <= 0:
                start, total = position + 1, 0.0
            elif total > best:
                runs[0, each], runs[1, each], best = start, position + 1, total
    return runs
