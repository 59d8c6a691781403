import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from caisc_engine.core.loci import Loci

places = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 60), st.integers(0, 9)), max_size=12)


def loci(chromosomes, rows):
    chrom, start, length = np.array(rows, int).reshape(-1, 3).T
    return Loci(chromosomes, chrom, start, start + length)


def listed(each):
    names = [each.chromosomes[chrom] for chrom in each.chrom]
    return list(zip(names, each.start, each.end, strict=True))


@given(places, places)
def test_spans_run_from_the_first_overlap_to_the_last(own, theirs):
    features, stretches = loci(("1", "2", "3"), sorted(own)), loci(("3", "X", "1"), theirs)
    for (chrom, start, end), first, stop in zip(
        listed(stretches), *features.spans(stretches), strict=True
    ):
        overlaps = [x == chrom and a <= end and start <= b for x, a, b in listed(features)]
        if any(overlaps):
            assert (first, stop - 1) == tuple(np.flatnonzero(overlaps)[[0, -1]])
        else:
            assert stop <= first


@given(st.sets(st.tuples(st.integers(0, 2), st.integers(0, 6))), places)
def test_the_nearest_feature_is_on_the_same_chromosome(own, theirs):
    features = loci(("1", "2", "3"), [(chrom, 10 * at + 1, at) for chrom, at in sorted(own)])
    others = loci(("3", "X", "1"), theirs)
    for (chrom, start, end), found in zip(listed(others), features.nearest(others), strict=True):
        middle = (start + end) / 2
        gaps = {
            at: max(a - middle, middle - b, 0)
            for at, (x, a, b) in enumerate(listed(features))
            if x == chrom
        }
        assert found == min(gaps, key=gaps.get, default=-1)
