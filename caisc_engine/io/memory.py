"""An estimate of a job's peak memory, from the shapes of its inputs."""

from caisc_engine.core.sample import Sample
from caisc_engine.io.limits import MIB
from caisc_engine.params import Params

# The interpreter with its libraries and compiled kernels.
_BASE = 350 * MIB
_GENES_PER_WINDOW = 25


def estimate_mib(sample: Sample, params: Params) -> int:
    held = sum(distances.values.nbytes for distances in sample.distances.values())
    published = params.method == "published"
    layers = len(sample.distances)
    if alleles := sample.alleles:
        held, layers = held + 48 * alleles.depth.nnz, layers + 1
    if expression := sample.expression:
        features = len(expression.placed) * (1 if published else 1 / _GENES_PER_WINDOW)
        held += 8 * expression.counts.nnz + int(8 * len(expression.cells) * features)
        layers += 1
    if profiles := sample.profiles:
        held, layers = held + 3 * profiles.values.nbytes, layers + 1
    if bins := sample.bins:
        held, layers = held + 5 * bins.counts.nbytes, layers + 1
    # Each layer's distances, their fusion and the linkage's own copy, as triangles.
    pairwise = 4 * (layers + 2) * len(sample.cells) ** 2 if published or sample.distances else 0
    return (_BASE + held + pairwise) // MIB
