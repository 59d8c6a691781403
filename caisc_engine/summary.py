"""From the stages' arrays to the result that users read."""

import platform
from collections import Counter
from functools import cache
from importlib.metadata import version

from caisc_engine.clones.biology import CloneBiology
from caisc_engine.clustering.outcome import Clustering
from caisc_engine.core.journal import Journal
from caisc_engine.core.sample import Sample
from caisc_engine.dna.fits import CopyNumber
from caisc_engine.errors import InputError
from caisc_engine.params import Params
from caisc_engine.results import Cell, Provenance, Result
from caisc_engine.results.clustering import AriReport
from caisc_engine.scoring import score


def summarise(
    sample: Sample,
    clustering: Clustering,
    copy_number: CopyNumber | None,
    biology: CloneBiology,
    labels: dict[str, str] | None,
    params: Params,
    journal: Journal,
) -> Result:
    cells = _cells(sample, clustering, biology)
    resolved = {"genome": sample.genome, "min_mean_expression": clustering.min_mean_expression}
    return Result(
        method=params.method,
        k=clustering.k,
        cells=cells,
        clones=biology.clones,
        weights=clustering.weights,
        concordance=clustering.concordance,
        k_selection=clustering.k_selection,
        splits=clustering.splits,
        ari=_score(cells, labels, journal) if labels else None,
        tree=biology.tree,
        differential_expression=biology.differential_expression,
        dna=copy_number.report if copy_number else None,
        warnings=journal.warnings,
        timings=journal.timings,
        provenance=provenance(params.model_copy(update=resolved)),
    )


def provenance(params: Params) -> Provenance:
    return Provenance(versions=_versions(), params=params, seed=params.seed, sha256={})


def warn_of_cells_set_aside(clustering: Clustering, journal: Journal) -> None:
    counts = Counter(clustering.status)
    total = len(clustering.status)
    for status, why in [("low_quality", "hold too little"), ("missing_layer", "lack a layer of")]:
        if count := counts[status]:  # type: ignore[index]
            journal.warn(
                status,
                f"{count:,} of {total:,} cells {why} evidence and have no clone. "
                "Each one's `reason` says more.",
            )


def _cells(sample: Sample, clustering: Clustering, biology: CloneBiology) -> list[Cell]:
    clones = clustering.clone.tolist()
    confidence = None if clustering.confidence is None else clustering.confidence.round(4).tolist()
    by_layer = {layer: own.tolist() for layer, own in clustering.layer_clones.items()}
    return [
        Cell(
            id=name,
            clone=clones[cell] or None,
            confidence=confidence[cell] if confidence and clones[cell] else None,
            status=clustering.status[cell],
            reason=clustering.reasons.get(cell),
            call=biology.calls[cell],
            layer_clones={layer: own[cell] for layer, own in by_layer.items() if own[cell]},
        )
        for cell, name in enumerate(sample.cells)
    ]


def _score(cells: list[Cell], labels: dict[str, str], journal: Journal) -> AriReport | None:
    """Labels that cover only reference or set-aside cells must not cost the job its clones."""
    try:
        return score(cells, labels)
    except InputError as error:
        journal.warn("labels_not_scored", error.message)
        return None


@cache
def _versions() -> dict[str, str]:
    packages = ("caisc", "numpy", "scipy", "numba")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}
