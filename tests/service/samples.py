"""Small real jobs whose right answer is known."""

import json
import random
import tarfile
from pathlib import Path

QUICK = {"method": "published", "k": 2, "artifacts": []}
# With thousands of cells, the gap statistic and a cells x cells table take several seconds.
SLOW = {"method": "published", "k": "gap", "max_k": 100, "artifacts": ["cnv_distance.tsv"]}


def two_clones(folder, cells=30, prefix="cell"):
    """Profiles of two plain clones, of which the first two thirds of the cells are clone 1."""
    folder.mkdir(parents=True, exist_ok=True)
    noise = random.Random(cells)
    clones = {f"{prefix}{cell}": 1 if cell < cells * 2 // 3 else 2 for cell in range(cells)}
    rows = [["gene", *clones]]
    for gene in range(40):
        levels = (1 + 0.5 * (gene % 2 + 1 == clone) for clone in clones.values())
        rows.append([f"gene{gene}", *(f"{noise.gauss(level, 0.05):.3f}" for level in levels)])
    files = {"cnv_profiles": folder / "profiles.tsv", "labels": folder / "labels.tsv"}
    files["cnv_profiles"].write_text("".join("\t".join(row) + "\n" for row in rows))
    files["labels"].write_text("".join(f"{cell}\tgroup{clone}\n" for cell, clone in clones.items()))
    return files


def is_right(result, cells=30, prefix="cell"):
    expected = [(f"{prefix}{cell}", 1 if cell < cells * 2 // 3 else 2) for cell in range(cells)]
    return [(cell.id, cell.clone) for cell in result.cells] == expected


def gbm(reference_data):
    """The CAISC paper's own case."""
    folder = reference_data / "gbm-mgh28-29"
    tables = ("alt", "depth", "genotype", "cnv_profiles")
    return {name: folder / f"{name}.tsv.gz" for name in tables} | {"labels": folder / "labels.tsv"}


def with_many_cells(path, count):
    """Give a `result.json` the cells `cell0-1`, `cell1-1` and so on, in clones 1 and 2 by turns."""
    result = json.loads(path.read_text())
    first = result["cells"][0]
    result["cells"] = [
        first | {"id": f"cell{cell}-1", "clone": 1 + cell % 2} for cell in range(count)
    ]
    path.write_text(json.dumps(result, separators=(",", ":")))


def unpack_release(version, table, folder):
    """What a release stored, as `releases/record.py` recorded it."""
    with tarfile.open(
        Path(__file__).with_name("releases") / f"{version}-{table}.tar.xz"
    ) as archive:
        archive.extractall(folder, filter="data")
