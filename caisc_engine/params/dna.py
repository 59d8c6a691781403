"""Parameters of copy number from DNA bins."""

from typing import Literal

from caisc_engine.model import Model


class DnaParams(Model):
    solver: Literal["exact", "admm"] = "exact"
    """The solver of the Poisson total-variation model: exact in linear time, or the paper's."""
