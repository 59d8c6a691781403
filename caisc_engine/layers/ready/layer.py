"""Layers from ready profiles, and from ready distances."""

import numpy as np

from caisc_engine.clustering.assignment import Assignment
from caisc_engine.clustering.published import LayerDistances
from caisc_engine.core.arrays import Ints
from caisc_engine.core.pairwise import Pairwise
from caisc_engine.core.sample import Distances, Profiles
from caisc_engine.layers.base import Findings, Layer
from caisc_engine.layers.expression.describe import assess
from caisc_engine.layers.gaussian.model import GaussianModel, of_coordinates
from caisc_engine.layers.pearson import profile_distances
from caisc_engine.layers.ready.coordinates import distance_coordinates, profile_coordinates
from caisc_engine.layers.ready.track import ProfileTrack


class ProfileLayer(Layer[Profiles]):
    measures_copy_number = True

    def model(self, rows: Ints) -> GaussianModel:
        values = profile_coordinates(self.assay, rows[rows >= 0])
        return of_coordinates(values, rows, self.job.params.seed)

    def distances(self) -> LayerDistances:
        return profile_distances(self.assay, self.job.cells)

    def describe(self, assignment: Assignment) -> Findings:
        clone = np.where(self.job.cells.status != "low_quality", assignment.clone, -1)
        track = ProfileTrack.of(self.assay, clone[self.assay.rows], self.job.sample.genome)
        copy_number = assess(track, self.job, assignment) if track else None
        return Findings(copy_number=copy_number, feature_profiles=self.assay)

    def memory(self) -> int:
        return 3 * self.assay.values.nbytes

    def input_phrase(self) -> str:
        return "ready copy-number profiles"


class DistanceLayer(Layer[Distances]):
    def model(self, rows: Ints) -> GaussianModel:
        seed = self.job.params.seed
        rng = np.random.default_rng(seed)
        points = distance_coordinates(self.assay.values, rows[rows >= 0], rng)
        return of_coordinates(points, rows, seed)

    def distances(self) -> LayerDistances:
        return LayerDistances(self.assay.rows, Pairwise.from_square(self.assay.values))

    def memory(self) -> int:
        return 2 * self.assay.values.nbytes

    def input_phrase(self) -> str:
        return f"ready {self.name.upper()} distances"
