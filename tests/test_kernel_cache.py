"""A kernel is compiled again exactly when something that went into it has changed."""

import os
import subprocess
import sys

import pytest

SOURCES = {
    "__init__.py": "",
    "constants.py": "import numpy as np\nSCALE = 10\nTABLE = np.array([100])\n",
    "inner.py": """
from caisc_engine.core.kernels import kernel
from toy.constants import SCALE

@kernel
def inner(x):
    return x * SCALE + 1
""",
    "outer.py": """
import toy.constants
from caisc_engine.core.kernels import kernel
from toy.inner import inner

@kernel
def outer(x):
    return inner(x) + toy.constants.TABLE[0]
""",
}


@pytest.fixture
def package(tmp_path):
    (tmp_path / "toy").mkdir()
    for name, text in SOURCES.items():
        (tmp_path / "toy" / name).write_text(text)
    return tmp_path / "toy"


def run(package, **variables):
    """The answer of a new process, and whether it had to compile."""
    script = "from toy.outer import outer; print(outer(2), len(outer.stats.cache_misses))"
    environment = {name: text for name, text in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    output = subprocess.check_output(
        [sys.executable, "-B", "-c", script], cwd=package.parent, env=environment | variables
    )
    answer, misses = map(int, output.split())
    return answer, misses > 0


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_changed_callee_or_constant_is_compiled_again_and_old_code_is_dropped(package):
    assert run(package) == (121, True)
    edit(package / "inner.py", "@kernel", "# Only a comment.\n@kernel")
    assert run(package) == (121, False)
    for name, old, new, answer in [
        ("inner.py", "+ 1", "+ 2", 122),
        ("constants.py", "SCALE = 10", "SCALE = 20", 142),
        ("constants.py", "[100]", "[200]", 242),
    ]:
        edit(package / name, old, new)
        assert run(package) == (answer, True)
    assert len(list((package / "__pycache__").iterdir())) == 2


def test_a_read_only_installation_uses_the_kernels_that_it_came_with(package, tmp_path):
    assert run(package) == (121, True)
    os.utime(package / "outer.py", (0, 0))  # as an image's layer may leave it
    if subprocess.run(["mount", "--bind", "-o", "ro", package, package]).returncode:
        pytest.skip("a read-only mount needs root")
    try:
        assert run(package, NUMBA_CACHE_DIR=str(tmp_path / "cache")) == (121, False)
    finally:
        subprocess.run(["umount", package], check=True)
