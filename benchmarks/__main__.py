"""`python -m benchmarks [NAME ...]` prints the speed table; `--help` lists the names."""

import argparse
import importlib
import pkgutil
from pathlib import Path

from benchmarks.measure import COLUMNS, print_table

names = [module.name for module in pkgutil.iter_modules([Path(__file__).parent / "speed"])]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time each stage beside its peer.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(names)}")
    chosen = parser.parse_args().names or names
    modules = (importlib.import_module(f"benchmarks.speed.{name}") for name in chosen)
    print_table(COLUMNS, (row.cells() for module in modules for row in module.rows()))
