"""The `snv` layer."""

import numpy as np

from caisc_engine.clustering.assignment import Assignment
from caisc_engine.clustering.published import LayerDistances
from caisc_engine.core.arrays import Ints
from caisc_engine.core.sample import AlleleCounts
from caisc_engine.layers.base import FEWEST_FEATURES, Findings, Layer, Reasons, far_below
from caisc_engine.layers.snv.dendro import divergence
from caisc_engine.layers.snv.detection import detect_minor_alleles
from caisc_engine.layers.snv.genotypes import genotype_clones
from caisc_engine.layers.snv.model import DetectionModel


class SnvLayer(Layer[AlleleCounts]):
    def screen(self) -> Reasons:
        sites = np.diff(self.assay.depth.indptr) * 1.0
        self.record("covered_sites", sites)
        return far_below(sites, sites, FEWEST_FEATURES, "covered sites")

    def model(self, rows: Ints) -> DetectionModel:
        model = detect_minor_alleles(self.assay, rows)
        if model.detected.shape[1] < 2:
            self.job.journal.warn(
                "few_features",
                "Fewer than two variants show each allele in two or more cells, so the snv layer "
                "can tell no clones apart. This method works from the reads, not from `genotype`.",
            )
        return model

    def distances(self) -> LayerDistances:
        found = divergence(self.assay)
        self.record("snv_reads", found.total_depth)
        self.set_aside(
            {
                row: f"{found.total_depth[row]:.0f} reads at variants, outside DENDRO's bounds"
                for row in np.flatnonzero(~found.kept).tolist()
            }
        )
        return LayerDistances(self.assay.rows[found.kept], found.distances)

    def describe(self, assignment: Assignment) -> Findings:
        rows = self.assay.rows
        groups = assignment.clone[rows], self.job.cells.is_reference[rows]
        return Findings(genotypes=genotype_clones(self.assay, *groups, assignment.k))

    def memory(self) -> int:
        return 48 * self.assay.depth.nnz

    def input_phrase(self) -> str:
        return f"read counts at {len(self.assay.variants):,} variants"
