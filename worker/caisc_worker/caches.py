"""Where compiled kernels and font lists are kept when the installation is read-only."""

import os
from pathlib import Path


def cache_variables(fallback: Path) -> dict[str, str]:
    """The variables to set before numba or matplotlib is imported.

    Both turn to the home folder by themselves, and fail or complain if they cannot write there.
    """
    if os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111 (Path.home may raise)
        return {}
    folders = {"NUMBA_CACHE_DIR": fallback / "numba", "MPLCONFIGDIR": fallback / "matplotlib"}
    return {name: os.environ.get(name, str(folder)) for name, folder in folders.items()}
