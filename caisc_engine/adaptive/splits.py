"""Which layer supports each split between clones, and from that the layers' weights."""

import numpy as np

from caisc_engine.adaptive.layer import Joins, Layer
from caisc_engine.adaptive.mixture import one_hot
from caisc_engine.adaptive.search import smallest_clone
from caisc_engine.core.arrays import Ints
from caisc_engine.model import LayerName
from caisc_engine.results.clustering import Split


def describe_splits(layers: dict[LayerName, Layer], labels: Ints, joins: Joins) -> list[Split]:
    """The deepest split first. Two sides are judged by their most alike clones."""
    costs = np.zeros((len(joins) + 1,) * 2)
    for layer in layers.values():
        pools = layer.pool(one_hot(labels))
        costs += [layer.merge_costs(pool, pools) for pool in pools]
    below = [[clone] for clone in range(len(costs))]
    splits = []
    for left, right in joins:
        below.append(sorted(below[left] + below[right]))
        closest = min(((a, b) for a in below[left] for b in below[right]), key=costs.__getitem__)
        sides = [np.flatnonzero(labels == clone) for clone in closest]
        verdicts = {name: layer.judge(*sides) for name, layer in layers.items()}
        large = min(map(len, sides)) >= smallest_clone(len(labels))
        splits.append(
            Split(
                left=[clone + 1 for clone in below[left]],
                right=[clone + 1 for clone in below[right]],
                evidence={name: round(verdict.evidence, 1) for name, verdict in verdicts.items()},
                supported_by=[name for name in layers if large and verdicts[name].supported],
            )
        )
    return splits[::-1]


def layer_weights(names: list[LayerName], splits: list[Split]) -> dict[LayerName, float]:
    """Each layer's share of the evidence for all splits; equal shares where there is none."""
    totals = {name: sum(split.evidence[name] for split in splits) for name in names}
    whole = sum(totals.values())
    return {name: total / whole if whole else 1 / len(names) for name, total in totals.items()}
