"""Analyses of the public data sets, each made once."""

from functools import cache

from benchmarks import reference
from benchmarks.dna_widths import kim
from benchmarks.real_cells import HEALTHY, read_cells
from benchmarks.variant_accuracy import PANELS, load_panel
from caisc_engine.params import Params
from caisc_engine.pipeline import analyse

_EXPRESSION = (*HEALTHY, "ovarian-11", "ovarian-13", "aml-328", "atc2", "crc04", "sa501")
_LOADERS = {
    **dict.fromkeys(reference.DATA_SETS, reference.load),
    **dict.fromkeys(PANELS, load_panel),
    **dict.fromkeys(_EXPRESSION, lambda name: (read_cells(name).sample, None)),
    "kim-p2": lambda name: kim(),
}
NAMES = list(_LOADERS)


@cache
def public(name):
    sample, labels = _LOADERS[name](name)
    return analyse(sample, Params(compare="none"), labels)
