"""What was read, matched and repaired."""

from caisc_engine.model import Model


class InputReport(Model):
    """What the readers found and chose. A dry run returns little else."""
