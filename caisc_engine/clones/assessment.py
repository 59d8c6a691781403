"""Copy number of clones and cells, from whichever source measures it best."""

from dataclasses import dataclass

from caisc_engine.clones.copies import Copies
from caisc_engine.clones.karyotypes import Karyotypes
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.results.clones import Baseline


@dataclass(frozen=True)
class Assessment:
    cells: Ints
    """The positions in `Sample.cells` of the cells that were measured."""
    calls: Ints
    """(cells,) the codes of `calls`."""
    log2_ratio: Floats
    """(cells, windows) float32, in the windows of `karyotypes.layout`."""
    burden: Floats
    """(cells,) the share of each cell's genome that is gained or lost."""
    karyotypes: Karyotypes
    """One pool for each clone."""
    baseline: Baseline
    copies: Copies | None = None
    """Given where the steps of `karyotypes` count copies."""
