"""From cluster numbers to biology."""

import numpy as np

from caisc_engine.clones.biology import CloneBiology
from caisc_engine.clustering.outcome import Clustering
from caisc_engine.dna.fits import CopyNumber
from caisc_engine.journal import Journal
from caisc_engine.params import Params
from caisc_engine.results.clones import Clone
from caisc_engine.sample import Sample


def describe_clones(
    sample: Sample,
    clustering: Clustering,
    copy_number: CopyNumber | None,
    params: Params,
    journal: Journal,
) -> CloneBiology:
    sizes = np.bincount(clustering.clone)[1:].tolist()
    stability = clustering.stability
    clones = [
        Clone(id=row + 1, size=size, stability=None if stability is None else stability[row])
        for row, size in enumerate(sizes)
    ]
    return CloneBiology(clones, [None] * len(sample.cells))
