"""A finished analysis with its arrays: what the exports and the report draw on."""

from dataclasses import dataclass

from caisc_engine.clones.describe import Description
from caisc_engine.clustering.assignment import Assignment, Diagnostics
from caisc_engine.core.cells import CellTable
from caisc_engine.core.sample import Sample
from caisc_engine.results import Result


@dataclass(frozen=True)
class Analysis:
    sample: Sample
    cells: CellTable
    assignment: Assignment
    diagnostics: Diagnostics
    description: Description
    labels: dict[str, str] | None
    result: Result
    input_phrases: list[str]
    method_sentences: list[str]
    """What the layers say of their data and their models, for the methods paragraph."""
    annotations: dict[str, str] | None = None
    """The user's group of each cell, which only the report shows."""
