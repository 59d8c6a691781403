"""Parameters that say how to read the input files."""

from caisc_engine.model import Genome, Model


class ReadingParams(Model):
    genome: Genome | None = None
    """The assembly of the built-in gene positions and chromosome arms; inferred when unset."""
    reference_groups: list[str] = []
    """Groups of `annotations` that hold normal cells."""
    annotations_column: str | None = None
    """The `obs` column of an .h5ad input to use as `annotations`."""
    labels_column: str | None = None
    """The `obs` column of an .h5ad input to use as `labels`."""
    dry_run: bool = False
    """Only read and match the inputs, and report what a run would use."""
