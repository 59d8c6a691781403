"""Find tumour subclones in single-cell data. These names are the public Python API.

Each loads on first use, so that importing the parameters or results costs no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from caisc_engine.errors import CaiscError, InputError, LimitError
    from caisc_engine.inputs import Inputs
    from caisc_engine.params import Params
    from caisc_engine.pipeline import run
    from caisc_engine.results import Result
    from caisc_engine.scoring import score

__all__ = ["CaiscError", "InputError", "Inputs", "LimitError", "Params", "Result", "run", "score"]

_MODULES = {
    "Inputs": "inputs",
    "Params": "params",
    "Result": "results",
    "run": "pipeline",
    "score": "scoring",
} | dict.fromkeys(["CaiscError", "InputError", "LimitError"], "errors")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
