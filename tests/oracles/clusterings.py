"""Clusterings made from known labels, to test what comes after the clustering by itself."""

from collections import Counter

import numpy as np

from caisc_engine.clones.describe import describe_clones
from caisc_engine.clustering.outcome import Clustering
from caisc_engine.core.journal import Journal
from caisc_engine.params import Params


def from_labels(sample, labels):
    """The clustering, and each clone's label in order. Unlabelled cells are of low quality."""
    known = {cell: label for cell, label in labels.items() if cell not in sample.references}
    sizes = Counter(known[cell] for cell in sample.cells if cell in known)
    names = sorted(sizes, key=lambda name: (-sizes[name], name))
    number = {name: row + 1 for row, name in enumerate(names)}
    clone = np.array([number.get(known.get(cell), 0) for cell in sample.cells])
    status = [
        "reference" if cell in sample.references else "assigned" if cell in known else "low_quality"
        for cell in sample.cells
    ]
    clustering = Clustering(
        clone=clone,
        status=status,
        reasons={},
        weights={},
        layer_clones={},
        trees={},
        concordance=[],
        k_selection=None,
        distances=None,
    )
    return clustering, names


def describe(sample, labels, journal=None, copy_number=None, **params):
    """The biology of the labelled groups, and each clone's label in order."""
    clustering, names = from_labels(sample, labels)
    journal = journal or Journal()
    return describe_clones(sample, clustering, copy_number, Params(**params), journal), names
