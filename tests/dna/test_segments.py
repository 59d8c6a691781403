import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caisc_engine.copy_number.dispersion import dispersion
from caisc_engine.copy_number.segments import segment

BOUNDARIES = np.array([0, 300, 301, 600])


@given(st.integers(0, 10_000), st.sampled_from([0.05, 2, 500]))
def test_segments_tile_each_chain_and_hold_their_totals(seed, depth):
    rng = np.random.default_rng(seed)
    exposure = depth * rng.uniform(0.5, 2, (3, 600)) * (rng.random((3, 600)) > 0.2)
    levels = np.repeat(rng.choice([0, 0.5, 1, 2, 30], (3, 30)), 20, axis=1)
    counts = rng.poisson(exposure * levels).astype(float)
    found = segment(counts, exposure, BOUNDARIES)
    assert found.starts()[:, BOUNDARIES[:-1]].all()
    assert (found.length > 0).all()
    spans = list(zip(found.row, map(slice, found.start, found.stop), strict=True))
    np.testing.assert_allclose(found.counts, [counts[span].sum() for span in spans])
    np.testing.assert_allclose(found.exposure, [exposure[span].sum() for span in spans], atol=1e-6)


def test_a_step_is_placed_exactly_and_not_shrunk():
    exposure, levels = np.full((1, 600), 400.0), np.ones(600)
    levels[100:120] = 1.5
    counts = np.random.default_rng(0).poisson(exposure * levels).astype(float)
    found = segment(counts, exposure, BOUNDARIES)
    assert found.start.tolist() == [0, 100, 120, 300, 301]
    assert found.level[1] == pytest.approx(1.5, abs=0.03)


def test_noise_alone_seldom_makes_a_step():
    rng = np.random.default_rng(0)
    exposure = np.full((200, 600), 40.0)
    counts = rng.poisson(exposure * rng.gamma(16, 1 / 16, exposure.shape)).astype(float)
    found = segment(counts, exposure, BOUNDARIES, dispersion(counts, exposure))
    assert len(found.counts) - 3 * 200 < 15


def test_drift_keeps_small_steps_out_however_deep_the_counts():
    exposure, levels = np.full((1, 600), 1e5), np.where(np.arange(600) < 150, 1.03, 1)
    assert len(segment(exposure * levels, exposure, BOUNDARIES).counts) == 4
    assert len(segment(exposure * levels, exposure, BOUNDARIES, systematic=0.02).counts) == 3


@pytest.mark.parametrize(("depth", "expected"), [(0.3, 1), (50, 1), (50, 4), (1000, 30)])
def test_dispersion_is_estimated_despite_steps(depth, expected):
    rng = np.random.default_rng(0)
    exposure = np.full((20, 4000), float(depth))
    mean = exposure * np.repeat(rng.choice([0.5, 1, 1.5], (20, 40)), 100, axis=1)
    counts = rng.poisson(rng.gamma(mean / (expected - 1), expected - 1) if expected > 1 else mean)
    assert dispersion(counts, exposure).mean() == pytest.approx(expected, rel=0.1)
