"""What each clone is: its events, variants, ancestry and expression."""

from typing import Literal

from caisc_engine.model import Model

Call = Literal["aneuploid", "diploid", "uncertain"]


class Event(Model):
    """A stretch of a chromosome that a clone has gained or lost."""

    chrom: str
    start: int
    end: int
    arms: list[str]
    """The chromosome arms that the event mostly covers."""
    state: Literal["gain", "loss"]


class Clone(Model):
    id: int
    """Clones count from 1 by falling size."""
    size: int
    stability: float | None = None
    """How well the clone's membership survives resampling, from 0 to 1."""
    events: list[Event] = []


class CloneTree(Model):
    """The ancestry of the clones, rooted at normal."""


class DifferentialExpression(Model):
    """Genes and gene sets that differ between clones."""
