"""Every chart by name. One that does not apply to an analysis is None."""

from collections.abc import Callable

from caisc_engine.report.charts import alleles, checks, clones, dendrograms, dna
from caisc_engine.report.marks import Chart
from caisc_engine.report.view import View

CHARTS: dict[str, Callable[[View], Chart | None]] = {
    "clone_tree": clones.clone_tree,
    "frequencies": clones.frequencies,
    "profiles": clones.profiles,
    "imbalance": alleles.imbalance,
    "cell_reads": dna.cell_reads,
    "joined_tree": dna.joined_tree,
    "markers": clones.markers,
    "dendrograms": dendrograms.fans,
    "tanglegram": dendrograms.tanglegram,
    "distances": checks.distances,
    "weights": checks.weights,
    "k_curves": checks.k_curves,
    "agreement": checks.agreement,
    "quality": checks.quality,
}
