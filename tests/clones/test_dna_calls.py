from collections import Counter

import pandas as pd

from benchmarks.reference import load
from caisc_engine.pipeline import analyse


def test_the_diploid_gate_of_t10_is_diploid_and_its_tumour_is_not(reference_data):
    folder = reference_data / "navin-t10"
    sample, _ = load("navin-t10")
    gate = pd.read_csv(folder / "cell_metadata.tsv", sep="\t", index_col=0).subpopulation
    counts = Counter((gate.get(cell.id), cell.call) for cell in analyse(sample).result.cells)
    assert counts["D", "diploid"] == 38
    assert sum(counts[name, "aneuploid"] for name in ("H", "AA", "AB")) == 52
