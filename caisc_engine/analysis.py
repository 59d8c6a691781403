"""A finished analysis with its arrays: what the exports and the report draw on."""

from dataclasses import dataclass

from caisc_engine.clones.biology import CloneBiology
from caisc_engine.clustering.outcome import Clustering
from caisc_engine.core.sample import Sample
from caisc_engine.dna.fits import CopyNumber
from caisc_engine.results import Result


@dataclass(frozen=True)
class Analysis:
    sample: Sample
    clustering: Clustering
    copy_number: CopyNumber | None
    biology: CloneBiology
    labels: dict[str, str] | None
    result: Result
