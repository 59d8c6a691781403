"""The `cnv` layer, from expression."""

from functools import cached_property

import numpy as np

from caisc_engine.clustering.assignment import Assignment
from caisc_engine.clustering.published import LayerDistances
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.sample import Expression, Profiles
from caisc_engine.layers.base import (
    FEWEST_FEATURES,
    FEWEST_READS,
    Findings,
    Layer,
    Reasons,
    far_below,
)
from caisc_engine.layers.expression.describe import assess
from caisc_engine.layers.expression.gaussian_model import GaussianModel, along_genome
from caisc_engine.layers.expression.genes import FEWEST_COUNTS, autosomal_genes, cell_totals
from caisc_engine.layers.expression.infercnv import infer_profiles
from caisc_engine.layers.expression.track import ExpressionTrack
from caisc_engine.layers.expression.windows import expression_windows
from caisc_engine.layers.pearson import profile_distances

# Tuned. Weighing genes by their information makes a stricter filter needless.
_MIN_MEAN_EXPRESSION = 0.02


class ExpressionLayer(Layer[Expression]):
    measures_copy_number = True
    _gene_profiles: Profiles | None = None

    @cached_property
    def _depths(self) -> tuple[Floats, Floats]:
        return cell_totals(self.assay, autosomal_genes(self.assay))

    @cached_property
    def _empty(self) -> Reasons:
        counts, genes = self._depths
        return far_below(counts, genes, FEWEST_READS, "expression counts") | far_below(
            genes, genes, FEWEST_FEATURES, "detected genes"
        )

    def screen(self) -> Reasons:
        self.record("expression_counts", self._depths[0])
        self.record("detected_genes", self._depths[1])
        return self._empty

    def usable_rows(self) -> Ints:
        return np.delete(super().usable_rows(), list(self._empty))

    def model(self, rows: Ints) -> GaussianModel:
        given = self.job.params.min_mean_expression
        min_mean = _MIN_MEAN_EXPRESSION if given is None else given
        self.resolved["min_mean_expression"] = min_mean
        measured = expression_windows(self.assay, rows[rows >= 0], self._depths[0], min_mean)
        return along_genome(*measured, rows, self.name, self.job)

    def distances(self) -> LayerDistances:
        params, cells = self.job.params, self.job.cells
        found = infer_profiles(
            self.assay, cells.references, params.min_mean_expression, params.denoise
        )
        self.resolved["min_mean_expression"] = found.min_mean_expression
        totals = found.total_counts
        self.record("expression_counts", totals)
        self.set_aside(
            {
                row: f"{totals[row]:.0f} expression counts, fewer than {FEWEST_COUNTS}"
                for row in np.flatnonzero(totals < FEWEST_COUNTS).tolist()
            }
        )
        # They are as large as a distance matrix.
        if "cnv_profiles.tsv" in params.wanted_artifacts():
            self._gene_profiles = found.profiles
        return profile_distances(found.profiles, cells)

    def describe(self, assignment: Assignment) -> Findings:
        rows, usable = self.assay.rows, self.job.cells.status[self.assay.rows] != "low_quality"
        # Another layer may have placed a cell that is empty here.
        usable[list(self._empty)] = False
        track = ExpressionTrack.of(self.assay, usable, self.job.sample.genome)
        return Findings(
            copy_number=assess(track, self.job, assignment) if track else None,
            expression=(self.assay, assignment.clone[rows] * usable),
            feature_profiles=self._gene_profiles,
        )

    def memory(self) -> int:
        features = len(self.assay.placed) if self.job.params.method == "published" else 800
        return 8 * (self.assay.counts.nnz + len(self.assay.cells) * features)

    def input_phrase(self) -> str:
        return f"the expression of {len(self.assay.genes):,} genes"

    def method_sentence(self) -> str:
        if (least := self.resolved.get("min_mean_expression")) is None:
            return ""
        return (
            "Copy number was estimated from expression along the genome, over genes with a mean "
            f"count of at least {least:.3g}."
        )
