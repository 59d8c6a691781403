"""Each clone's genotype from its cells' pooled reads: DENDRO's re-estimation, with posteriors."""

import numpy as np
from scipy.special import betaln, expit, softmax

from caisc_engine.core.arrays import Bools, Floats, Ints
from caisc_engine.core.kernels import kernel
from caisc_engine.core.sample import AlleleCounts
from caisc_engine.layers.base import CloneGenotypes

# Beta distributions of a clone's alternative share. A non-carrier's allows for errors, stray
# molecules and the odd misplaced cell.
_CARRIER = (2.0, 2.0)
_NON_CARRIER = (0.5, 30.0)
# The reads of one cell come from few molecules: however deep, they count as at most two.
_READ_CORRELATION = 0.5
# In a variant-only call set: a non-carrier's rate of calls over a carrier's, and the shape of
# the negative binomial that allows for a gene's expression to differ between clones.
_STRAY_CALLS = 0.03
_CALL_SHAPE = 3.0
_SURE = 0.95
_LACKING_EVIDENCE = -3.0
_GERMLINE_EVIDENCE = 2.0


def genotype_clones(
    alleles: AlleleCounts, clone: Ints, is_reference: Bools, k: int
) -> CloneGenotypes:
    """`clone` (0 for none) and `is_reference` follow `alleles.cells`."""
    reads = alleles.depth
    group = np.where(is_reference, k, clone - 1).astype(np.int64)
    sums = np.zeros((k + 1, reads.shape[1], 4))
    _pool_reads(group, reads.indptr, reads.indices, reads.data, alleles.alt, sums)
    alt, depth, effective_alt, effective_depth = np.moveaxis(sums, 2, 0)
    if alleles.variant_only:
        evidence = _presence_evidence(effective_alt)
    else:
        evidence = _read_evidence(effective_alt, effective_depth)
    germline, evidence = evidence[k] > _GERMLINE_EVIDENCE, evidence[:k]
    posterior = _posterior(evidence)
    lacking = np.minimum(evidence, 0).sum(axis=0) < _LACKING_EVIDENCE
    marker = (posterior > _SURE) & (evidence > 0) & lacking & ~germline
    marker &= posterior.min(axis=0) < 1 - _SURE
    return CloneGenotypes(alleles, alt[:k], depth[:k], posterior, evidence, marker, germline)


def _read_evidence(alt: Floats, depth: Floats) -> Floats:
    """The beta-binomial log likelihood ratio of carrying the variant."""
    covered = depth > 0
    x, other = alt[covered], depth[covered] - alt[covered]
    carrier, non_carrier = (
        betaln(x + a, other + b) - betaln(a, b) for a, b in (_CARRIER, _NON_CARRIER)
    )
    evidence = np.zeros(alt.shape)
    evidence[covered] = carrier - non_carrier
    return evidence


def _presence_evidence(calls: Floats) -> Floats:
    """The same from how often a site is called, against the group that calls it most."""
    effort = calls.sum(axis=1, keepdims=True)
    # The added calls keep a tiny group's lucky hit from setting the rate.
    rate = (calls / (effort + calls.sum() / calls.shape[1] + 1)).max(axis=0)

    def likelihood(share: float) -> Floats:
        return calls * np.log(share) - (calls + _CALL_SHAPE) * np.log1p(
            share * effort * rate / _CALL_SHAPE
        )

    return likelihood(1) - likelihood(_STRAY_CALLS)


def _posterior(evidence: Floats) -> Floats:
    """A variant is in no clone, in all, or in each by chance; the variants say how often which."""
    varied = (np.logaddexp(evidence, 0) - np.log(2)).sum(axis=0)
    likelihood = softmax([np.zeros(len(varied)), evidence.sum(axis=0), varied], axis=0)
    prior = np.ones(3)
    for _ in range(10):
        kind = likelihood * prior[:, None]
        kind /= kind.sum(axis=0)
        prior = kind.sum(axis=1) + 1
    return kind[1] + kind[2] * expit(evidence)


@kernel
def _pool_reads(
    group: Ints, indptr: Ints, indices: Ints, depth: Ints, alt: Ints, sums: Floats
) -> None:
    """Add to (groups, variants, 4): alt and all reads, as they are and as independent reads."""
    for cell in range(len(group)):
        if group[cell] >= 0:
            for entry in range(indptr[cell], indptr[cell + 1]):
                weight = 1 / (1 + (depth[entry] - 1) * _READ_CORRELATION)
                site = sums[group[cell], indices[entry]]
                site[0] += alt[entry]
                site[1] += depth[entry]
                site[2] += alt[entry] * weight
                site[3] += depth[entry] * weight
