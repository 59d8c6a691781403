from itertools import pairwise

import numpy as np
import pytest

from caisc_engine.copy_number import admm, poisson_tv
from tests.oracles.poisson_tv import is_optimal, objective


def random_problem(seed):
    """Zeros, masked positions, one-position chains, and penalties that vary or vanish."""
    rng = np.random.default_rng(seed)
    boundaries = np.cumsum([0, *rng.permutation([1, 1, 2, *rng.integers(1, 40, 3)])])
    size = boundaries[-1]
    depth = rng.choice([0.1, 1, 5, 200])
    exposure = depth * (rng.uniform(0.3, 2, size) if seed % 2 else np.ones(size))
    exposure[rng.random(size) < rng.choice([0, 0.2])] = 0
    levels = np.repeat(rng.choice([0, 0.5, 1, 1.5, 8], size), 7)[:size]
    counts = rng.poisson(exposure * levels).astype(float)
    varying = rng.exponential(1, size) * (rng.random(size) > 0.1)
    penalty = rng.choice([0.1, 1, 10]) * (varying * np.sqrt(depth) if seed % 3 else np.ones(size))
    return counts, exposure, boundaries, penalty, rng.choice([0, 0, 0.05, 0.6])


def chains(boundaries, *arrays):
    return [[array[start:stop] for array in arrays] for start, stop in pairwise(boundaries)]


@pytest.mark.parametrize("patience", [0, 10], ids=["dynamic programme alone", "scan first"])
def test_the_exact_solution_meets_the_optimality_conditions(patience, monkeypatch):
    monkeypatch.setattr(poisson_tv, "_PATIENCE", patience)
    # The last two hold ties over zero counts.
    for seed in [*range(2000), 3738, 6762]:
        counts, exposure, boundaries, penalty, sparsity = random_problem(seed)
        x = poisson_tv.solve(counts[None], exposure, boundaries, penalty, sparsity)[0]
        for chain in chains(boundaries, x, counts, exposure, penalty):
            assert is_optimal(*chain, sparsity), seed


def test_the_conditions_reject_a_solution_that_is_slightly_off():
    counts, exposure, penalty = np.array([4.0, 5, 20, 22]), np.full(4, 5.0), np.ones(4)
    x = poisson_tv.solve(counts[None], exposure, np.array([0, 4]), penalty)[0]
    assert is_optimal(x, counts, exposure, penalty)
    assert not is_optimal(x * 1.001, counts, exposure, penalty)


@pytest.mark.parametrize("seed", range(24))
def test_admm_reaches_the_same_optimum(seed):
    counts, exposure, boundaries, penalty, sparsity = random_problem(seed)
    problem = (counts[None], exposure, boundaries, penalty, sparsity)
    exact = poisson_tv.solve(*problem)[0]
    (slow,), converged = admm.solve(*problem, tolerance=1e-6, most_iterations=100_000)

    def cost(x):
        parts = chains(boundaries, x, counts, exposure, penalty)
        return sum(objective(*chain, sparsity) for chain in parts)

    assert converged.all()
    assert -1e-9 <= cost(slow) - cost(exact) <= 1e-4 * (1 + exposure.sum())
    # The optimum is unique only where there are counts.
    np.testing.assert_allclose(slow[counts > 0], exact[counts > 0], rtol=2e-3)


def test_admm_says_when_it_stopped_early():
    counts, exposure, boundaries, penalty, _ = random_problem(1)
    _, converged = admm.solve(counts[None], exposure, boundaries, penalty, most_iterations=3)
    assert not converged.any()


def test_nothing_is_smoothed_across_chains_and_masked_counts_are_ignored():
    counts = np.array([[10, np.nan, 10, 30, 30, np.nan]])
    exposure = np.array([10, 0, 10, 10, 10, 0.0])
    x = poisson_tv.solve(counts, exposure, np.array([0, 3, 5, 6]), 1e6, baseline=7)
    np.testing.assert_allclose(x, [[1, 1, 1, 3, 3, 7]])


def test_the_adaptive_penalty_is_the_papers():
    penalty = poisson_tv.adapt_penalty(2.0, np.array([[1, 1, 1.5, 1.4]]), 10)
    np.testing.assert_allclose(penalty, [[2, 2 / 6, 1, 2]])
