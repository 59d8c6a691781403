"""Results of copy number from DNA bins."""

from caisc_engine.model import Model


class DnaReport(Model):
    """The fit of the DNA layer."""
