import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from recognition import hopfield
from tests.hopfield import oracles


def planted_quantity(seed, rows, columns, jitter=0.005):
    model, scene, truth = oracles.planted(seed, rows, columns, jitter)
    return oracles.by_distance(model, scene, jitter), truth


@pytest.mark.parametrize(
    ("coefficients", "expected"),
    [((0, 1, 0, 0, 0), 4), ((0, 0, 1, 0, 0), 6), ((0, 0, 0, 1, 0), 1), ((0, 0, 0, 0, 1), 2), ((1, 0, 0, 0, 0), 0)],
)
def test_each_term_on_a_worked_example(coefficients, expected):
    lengths = hopfield.compare([1, 2], [1, 2, 3], shape="sign", high=0.5)
    assert hopfield.energy(lengths, [[1, 1, 1], [0, 1, 0]], coefficients=coefficients) == expected


def test_sorted_prefixes_give_the_whole_sum():
    quantity, _ = planted_quantity(0, 40, 90)
    state, five = np.random.default_rng(0).random((40, 90)), (0.3, 0.5, 1, 0.2, 1)
    slope = hopfield.gradient(hopfield.compare(**quantity), state, coefficients=five)
    assert_allclose(slope, oracles.gradient([quantity], state, five), atol=1e-8)


@pytest.mark.parametrize("shape", ["linear", "sigmoid"])
def test_the_network_follows_the_papers_dynamics(shape):
    quantity = {**planted_quantity(1, 10, 37)[0], "shape": shape}
    comparison, five = hopfield.compare(**quantity), (0.2, 0.4, 0.9, 0.01, 1.1)

    def run(steps):
        schedule = hopfield.Schedule(0.05, 0.05 * 0.9 ** (steps - 1), steps, 0.02)
        with pytest.warns(RuntimeWarning, match="did not converge"):
            return hopfield.anneal(comparison, coefficients=five, schedule=schedule, rng=0)

    state, result = run(1).state.values, run(4)
    assert_allclose(state.sum(axis=1), 1, atol=0.1)
    u = 0.05 * np.log(state / (1 - state))
    for step in range(1, 4):
        u += 0.02 * (-u - oracles.gradient([quantity], state, five))
        state = 1 / (1 + np.exp(-u / (0.05 * 0.9**step)))
        assert_allclose(result.history[step], oracles.energy([quantity], state, five), atol=1e-9)
    assert_allclose(result.state, state, atol=1e-10)
    assert not result.converged
    assert (result.assignment == -1).all()


def test_annealing_finds_the_model():
    right = []
    for seed in range(10):
        quantity, truth = planted_quantity(seed, 20, 40, 0.01)
        result = hopfield.anneal(hopfield.compare(**quantity), rng=seed)
        right.append(result.assignment.values == truth)
        assert_allclose(result.energy, oracles.energy([quantity], result.state.values))
        assert result.converged
        assert result.history[-1] == result.energy < result.history[0]
    assert np.mean(right) >= 0.95


def test_workers_do_not_change_the_network():
    comparison = hopfield.compare(**planted_quantity(0, 60, 120)[0])
    one, two = (hopfield.anneal(comparison, rng=1, workers=workers) for workers in (1, 2))
    assert one.identical(two)


def test_repeated_points_do_not_share_a_column():
    model, scene, _ = oracles.planted(0, 12, 20)
    result = hopfield.match_points(np.vstack([model, model[:1]]), scene, tolerance=0.005, method="anneal", rng=0)
    assert ((result.state > 0.5).sum("model") > 1).any()
    assert len(set(result.assignment.values[result.matched.values])) == result.matched.sum() == 12


def test_without_row_terms_a_feature_matches_several():
    lengths = hopfield.compare([1.0], [1.0, 5.0, 1.0], high=1)
    state = hopfield.anneal(lengths, coefficients={"B": 0, "C": 0}, rng=0).state
    assert_array_equal(state > 0.5, [[True, False, True]])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"coefficients": {"F": 1}}, TypeError, "keys among A, B"),
        ({"coefficients": (1, 2)}, TypeError, "coefficients is"),
        ({"coefficients": {"B": -1}}, ValueError, "B is -1"),
        ({"coefficients": {"A": 1e308, "C": 1e308}}, ValueError, "overflows"),
        ({"schedule": {"stop": 1}}, ValueError, "stop is 1"),
        ({"schedule": {"steps": 0}}, ValueError, "steps is 0"),
        ({"schedule": {"steps": 10**13}}, ValueError, "GB of memory"),
        ({"workers": 0}, ValueError, "workers is 0"),
    ],
)
def test_anneal_refuses(arguments, error, message):
    with pytest.raises(error, match=message):
        hopfield.anneal(hopfield.compare([1, 2], [1, 2, 3], high=1), **arguments)


@pytest.mark.parametrize(
    ("state", "message"),
    [([0, 3], "state has 3"), ([0.0, 1.0], "dtype float64"), (np.full((2, 3), np.nan), "state has NaN")],
)
def test_energy_refuses(state, message):
    with pytest.raises(ValueError, match=message):
        hopfield.energy(hopfield.compare([1, 2], [1, 2, 3], high=1), state)
