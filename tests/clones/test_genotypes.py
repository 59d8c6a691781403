import numpy as np
import pytest

from caisc_engine.core.sample import Sample
from caisc_engine.simulate.design import Design
from caisc_engine.simulate.rna import simulate_rna
from tests.oracles.clusterings import describe
from tests.samples import allele_counts


def described(alt, depth, clone):
    alleles = allele_counts(alt, depth)
    labels = dict(zip(alleles.cells, clone, strict=True))
    return describe(Sample.of(variants=alleles), labels, variant_only=False)[0]


def test_one_deep_cell_does_not_make_its_clone_a_carrier():
    depth, alt = np.full((60, 1), 5), np.zeros((60, 1), int)
    alt[:30] = 2
    depth[-1] = alt[-1] = 500
    genotypes = described(alt, depth, np.repeat([1, 2], 30)).findings.genotypes
    assert genotypes.alt[1, 0] > genotypes.alt[0, 0]
    assert genotypes.posterior[:, 0] == pytest.approx([1, 0], abs=0.2)


def test_a_site_that_the_other_clone_does_not_cover_is_no_marker():
    depth = np.repeat([[5, 5], [0, 5]], 30, axis=0)
    biology = described(np.where([True, False], depth // 2, 0), depth, np.repeat([1, 2], 30))
    assert biology.findings.genotypes.posterior[0, 0] > 0.99
    assert not biology.variants.marks.any()


@pytest.mark.parametrize(
    "changes", [{}, {"protocol": "umi"}, {"variant_only": True}], ids=lambda each: str(each)
)
def test_markers_are_the_true_subclonal_variants(changes):
    simulation = simulate_rna(Design(seed=2, expression=False, **changes))
    biology, names = describe(simulation.sample, simulation.labels)
    genotypes, truth = biology.findings.genotypes, simulation.truth
    truncal = set(truth.clones[0].variants)
    true = {(name, site) for name in names for site in set(truth.variants_of(name)) - truncal}
    marked = {
        (names[row], genotypes.variants[site]) for row, site in np.argwhere(biology.variants.marks)
    }
    assert len(marked & true) > 0.95 * len(marked)
    assert len(marked & true) > 0.4 * len(true)
    germline = {genotypes.variants[site] for site in np.flatnonzero(genotypes.germline)}
    assert len(germline & set(truth.germline_variants)) > 0.9 * len(germline) > 20
    leaf = biology.clones[names.index("D")]
    assert {marker.variant for marker in leaf.markers} <= set(truth.clones[3].variants)
    for node in biology.tree.nodes[2:]:
        clone = biology.clones[node.clone - 1]
        above = [x for x in biology.tree.nodes[2:] if clone.id in x.clones]
        assert clone.own_marker_count == node.variant_count + node.loss_count
        assert clone.marker_count == sum(x.variant_count + x.loss_count for x in above)
        assert [marker.variant for marker in clone.markers if marker.own] == node.variants
        assert all(marker.clones == node.clones for marker in clone.markers if marker.own)
    assert biology.calls == [None] * 400
