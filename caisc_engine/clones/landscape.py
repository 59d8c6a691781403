"""An assessment laid out for figures and exports."""

import numpy as np

from caisc_engine.clones.assessment import Assessment
from caisc_engine.clones.biology import CloneSegments, Landscape
from caisc_engine.clones.karyotypes import Karyotypes
from caisc_engine.core.arrays import Floats


def lay_out(assessment: Assessment, cells: int) -> Landscape:
    """`cells` is the size of the whole sample. DNA is laid out against two copies."""
    karyotypes = assessment.karyotypes
    layout, log2_ratios = karyotypes.layout, karyotypes.log_ratios() / np.log(2)
    if copies := assessment.copies:
        log2_ratios += np.log2(copies.neutral / 2)
    log2_ratio = np.full((cells, assessment.log2_ratio.shape[1]), np.nan, np.float32)
    log2_ratio[assessment.cells] = assessment.log2_ratio
    return Landscape(
        loci=layout.windows(),
        names=layout.window_names(),
        log2_ratio=log2_ratio,
        clone_log2_ratio=layout.window_means(log2_ratios),
        segments=_segments(karyotypes, log2_ratios),
    )


def _segments(karyotypes: Karyotypes, log2_ratios: Floats) -> CloneSegments:
    segments, loci = karyotypes.segments, karyotypes.layout.loci
    measured = segments.exposure > 0
    first, last = segments.start[measured], segments.stop[measured] - 1
    # Genes overlap, and segments must not.
    following = np.append(loci.start[1:], 0)[last]
    goes_on = np.append(np.diff(loci.chrom) == 0, False)[last]
    end = np.where(goes_on, np.minimum(loci.end[last], following - 1), loci.end[last])
    return CloneSegments(
        clone=segments.row[measured] + 1,
        chrom=[loci.chromosomes[chrom] for chrom in loci.chrom[first]],
        start=loci.start[first],
        end=np.maximum(end, loci.start[first]),
        features=segments.length[measured],
        log2_ratio=log2_ratios[segments.row[measured], first],
    )
