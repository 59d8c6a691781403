"""The `dna` layer."""

from functools import cached_property

import numpy as np

from caisc_engine.clustering.assignment import Assignment
from caisc_engine.clustering.published import LayerDistances
from caisc_engine.core.arrays import Floats, Ints
from caisc_engine.core.sample import BinCounts
from caisc_engine.genome.windows import Windows
from caisc_engine.layers.base import Findings, Layer, Reasons
from caisc_engine.layers.dna.calls import call_copy_number
from caisc_engine.layers.dna.cells import fit_cells
from caisc_engine.layers.dna.describe import assess
from caisc_engine.layers.dna.distance import cell_distances
from caisc_engine.layers.dna.fits import CellFits
from caisc_engine.layers.gaussian.contiguity import Contiguity, window_count
from caisc_engine.layers.gaussian.model import GaussianModel, along_genome

# Tuned: the most standard deviations that one window counts for, and the highest ratio.
_CEILING, _HIGHEST_RATIO = 5.0, 4.0


class DnaLayer(Layer[BinCounts]):
    measures_copy_number = True

    @cached_property
    def fits(self) -> CellFits:
        job = self.job
        is_reference = job.cells.is_reference[self.assay.rows]
        return fit_cells(self.assay, is_reference, job.sample.genome, job.params, job.journal)

    def screen(self) -> Reasons:
        return self.fits.low_quality

    def usable_rows(self) -> Ints:
        return self.fits.usable_rows()

    def model(self, rows: Ints) -> GaussianModel:
        """On roots of reads over those expected, which evens the noise across levels."""
        expected = self.fits.expected
        windows = Windows.of(self.assay.loci, window_count(expected.weight), expected.weight)

        def roots(some: Ints) -> Floats:
            counts, exposure = map(windows.sums, expected.reads(some))
            ratio = np.divide(counts, exposure, out=np.ones_like(counts), where=exposure > 0)
            return np.asarray(2 * np.sqrt(np.minimum(ratio, _HIGHEST_RATIO)))

        values = np.vstack(expected.in_blocks(roots, rows[rows >= 0]))
        level = values.mean(axis=0)
        contiguity = Contiguity(windows.loci.boundaries(), np.maximum(level / 2, 0.1), _CEILING)
        return along_genome(values - level, contiguity, rows, self.name, self.job)

    def distances(self) -> LayerDistances:
        self.set_aside(self.fits.low_quality)
        rows = self.usable_rows()
        return LayerDistances(self.assay.rows[rows], cell_distances(self.fits, rows))

    def describe(self, assignment: Assignment) -> Findings:
        clone, job = assignment.clone[self.assay.rows], self.job
        with job.journal.stage(self.name):
            copies = call_copy_number(self.fits, clone, job.params, job.journal)
        for name, values in copies.qc.items():
            self.record(name, values)
        return Findings(assess(self.fits, copies, job, assignment), copies)

    def memory(self) -> int:
        return 5 * self.assay.counts.nbytes

    def input_phrase(self) -> str:
        return f"DNA read counts in {len(self.assay.loci):,} bins"

    def method_sentence(self) -> str:
        corrected = ", corrected for GC content," * (len(self.fits.expected.basis) > 0)
        return (
            f"DNA counts{corrected} were segmented by a Poisson total-variation model "
            f"({self.job.params.solver} solver) and scaled to whole copies."
        )
