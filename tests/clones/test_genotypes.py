import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csr_array

from caisc_engine.core.sample import AlleleCounts
from caisc_engine.layers.snv.genotypes import genotype_clones
from caisc_engine.simulate.design import Design
from caisc_engine.simulate.rna import simulate_rna
from tests.oracles.clusterings import describe


def genotype(alt, depth, clone):
    cells, variants = ([str(each) for each in range(size)] for size in depth.shape)
    alleles = AlleleCounts(
        cells, variants, csr_array(depth.astype(np.int32)), alt[depth > 0].astype(np.int32)
    )
    return genotype_clones(alleles, clone, np.zeros(len(clone), bool), clone.max())


def test_single_reads_pool_into_the_beta_binomial_ratio():
    rng = np.random.default_rng(0)
    depth = rng.binomial(1, 0.4, (40, 30))
    alt, clone = rng.binomial(depth, rng.random(30) ** 2), np.arange(40) % 3
    genotypes = genotype(alt, depth, clone)
    x, n = (np.stack([each[clone == one].sum(axis=0) for one in (1, 2)]) for each in (alt, depth))
    expected = stats.betabinom.logpmf(x, n, 2, 2) - stats.betabinom.logpmf(x, n, 0.5, 30)
    np.testing.assert_array_equal([genotypes.alt, genotypes.depth], [x, n])
    np.testing.assert_allclose(genotypes.log_likelihood_ratio, expected, atol=1e-9)


def test_one_deep_cell_does_not_make_its_clone_a_carrier():
    depth, alt = np.full((60, 1), 5), np.zeros((60, 1), int)
    alt[:30] = 2
    depth[-1] = alt[-1] = 500
    genotypes = genotype(alt, depth, np.repeat([1, 2], 30))
    assert genotypes.alt[1, 0] > genotypes.alt[0, 0]
    assert genotypes.posterior[:, 0] == pytest.approx([1, 0], abs=0.2)


def test_a_site_that_the_other_clone_does_not_cover_is_no_marker():
    depth = np.repeat([[5, 5], [0, 5]], 30, axis=0)
    genotypes = genotype(np.where([True, False], depth // 2, 0), depth, np.repeat([1, 2], 30))
    assert genotypes.posterior[0, 0] > 0.99
    assert not genotypes.marker.any()


@pytest.mark.parametrize(
    "changes", [{}, {"protocol": "umi"}, {"variant_only": True}], ids=lambda each: str(each)
)
def test_markers_are_the_true_subclonal_variants(changes):
    simulation = simulate_rna(Design(seed=2, expression=False, **changes))
    biology, names = describe(simulation.sample, simulation.labels)
    genotypes, truth = biology.findings.genotypes, simulation.truth
    truncal = set(truth.clones[0].variants)
    true = {(name, site) for name in names for site in set(truth.variants_of(name)) - truncal}
    marked = {(names[row], genotypes.variants[site]) for row, site in np.argwhere(genotypes.marker)}
    assert len(marked & true) > 0.95 * len(marked)
    assert len(marked & true) > 0.4 * len(true)
    germline = {genotypes.variants[site] for site in np.flatnonzero(genotypes.germline)}
    assert len(germline & set(truth.germline_variants)) > 0.9 * len(germline) > 20
    leaf = biology.clones[names.index("D")]
    assert {marker.variant for marker in leaf.markers} <= set(truth.clones[3].variants)
    assert biology.calls == [None] * 400
