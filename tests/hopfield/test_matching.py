import threading
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from recognition import hopfield
from recognition.hopfield.turns import run_in_turn
from tests.hopfield import oracles
from tropical.runtime import threads


@pytest.mark.parametrize(("rows", "columns", "jitter"), [(50, 100, 0.01), (30, 300, 0.005), (100, 1000, 0.002)])
def test_a_jittered_model_matches_at_least_as_well_as_the_truth(rows, columns, jitter):
    model, scene, truth = oracles.planted(0, rows, columns, jitter)
    result = hopfield.match_points(model, scene, tolerance=jitter, rng=0)
    assert np.mean(result.assignment == truth) >= 0.9
    assert result.energy <= hopfield.energy(hopfield.compare(**oracles.by_distance(model, scene, jitter)), truth) + 1e-9


@pytest.mark.parametrize("partial", [False, True])
def test_an_exact_copy_beats_near_ones_within_the_tolerance(partial):
    model, scene, truth = oracles.planted(3, 10, 30)
    scene = np.vstack([scene, *(scene + np.random.default_rng(0).uniform(-0.003, 0.003, (2, 30, 2)))])
    assert_array_equal(hopfield.match_points(model, scene, tolerance=0.01, partial=partial, rng=0).assignment, truth)


def test_memory_grows_only_with_the_scenes_pairs():
    model, scene, _ = oracles.planted(0, 100, 1000)
    hopfield.match_points(model[:5], scene[:50], tolerance=0.002)
    tracemalloc.start()
    hopfield.match_points(model, scene, tolerance=0.002, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * 8 * 1000**2


@pytest.mark.parametrize("partial", [False, True])
def test_the_beam_reaches_the_optimum_of_rough_problems(partial):
    states, misses = oracles.assignments(6, 7 + (not partial), partial), 0
    for seed in range(15):
        rng = np.random.default_rng(seed)
        quantity = {"model": rng.random((6, 6)), "scene": rng.random((7 + (not partial),) * 2), "high": 0.7}
        found = hopfield.match(hopfield.compare(**quantity), partial=partial, rng=seed).assignment.values
        scores = oracles.scores([quantity], [found, *states], partial)
        misses += scores[0] < scores.max() - 1e-9
    assert misses == 0


def test_a_partial_match_leaves_out_what_the_scene_lacks():
    model, scene, truth = oracles.planted(1, 20, 60, 0.001)
    model[:6], truth[:6] = model[:6] + 0.137, -1
    result = hopfield.match_points(model, scene, tolerance=0.002, partial=True, rng=0)
    assert_array_equal(result.assignment, truth)
    assert_array_equal(result.matched, truth >= 0)
    assert hopfield.match_points(model, scene, tolerance=0.002, rng=0).matched.all()


def test_a_model_larger_than_the_scene():
    part, whole, truth = oracles.planted(2, 8, 400)
    with pytest.raises(ValueError, match=r"400 features and the scene only 8.*partial=True"):
        hopfield.match_points(whole, part, tolerance=0.001)
    result = hopfield.match_points(whole, part, tolerance=0.001, partial=True, rng=0)
    assert_array_equal(result.assignment[truth], range(8))
    assert result.matched.sum() == 8


@pytest.mark.parametrize("method", ["beam", "anneal"])
def test_empty_sets_and_a_single_point(method):
    none, some = np.empty((0, 2)), np.eye(2)
    for model, scene, expected in (none, some, []), ([], none, []), (some, none, [-1, -1]):
        result = hopfield.match_points(model, scene, tolerance=1, method=method, partial=True)
        assert result.assignment.values.tolist() == expected
        assert np.isnan(result.similarity)
    assert hopfield.match_points([[1, 2]], [[5, 5]], tolerance=1, method=method, rng=0).assignment == 0


def test_repeated_points_take_different_columns():
    result = hopfield.match_points(np.ones((9, 3)), np.vstack([np.eye(3), np.zeros((9, 3))]), tolerance=0.1)
    assert sorted(result.assignment.values) == list(range(3, 12))


@pytest.mark.parametrize(("unit", "offset", "tolerance"), [(1e-200, 0, 1e-3), (1e200, 0, 1e-3), (1, 1e6, 1e-8)])
def test_units_do_not_matter(unit, offset, tolerance):
    model, scene, truth = oracles.planted(0, 10, 30)
    assert_array_equal(
        hopfield.match_points(unit * model, unit * scene + offset, tolerance=unit * tolerance).assignment, truth
    )


def test_unary_comparisons_break_a_symmetry_by_their_weight():
    corners = oracles.distances(np.array([[0, 0], [0, 1], [1, 1], [1, 0]]))
    shape = hopfield.compare(corners, corners, high=0.3)
    for sizes, weight, expected in ([3, 4, 1, 2], 0.01, [2, 3, 0, 1]), ([1, 3, 2, 4], 100, [0, 2, 1, 3]):
        assert_array_equal(
            hopfield.match([shape, hopfield.compare([1, 2, 3, 4], sizes, high=1, weight=weight)]).assignment, expected
        )


def test_a_product_needs_every_comparison_to_agree():
    def spread(*values):
        return np.array([[0, values[0], values[1]], [values[0], 0, 9], [values[1], 9, 0]])

    pair = np.zeros((2, 2))
    both = [hopfield.compare(pair, spread(0, 0.55), high=1), hopfield.compare(pair, spread(1, 0.55), high=1)]
    for combine, columns, similarity in ("sum", {0, 1}, 0.5), ("product", {0, 2}, 0.45**2):
        result = hopfield.match(both, combine=combine)
        assert set(result.assignment.values) == columns
        assert_allclose(result.similarity, similarity)


def copies_in_clutter(seed):
    rng = np.random.default_rng(seed)
    model = rng.random((12, 2)) - 0.5
    copies = [oracles.moved(model, rng) for _ in range(3)]
    copies = [each - each.mean(axis=0) + place for each, place in zip(copies, [(1, 1), (3, 1), (2, 3)], strict=True)]
    scene = np.vstack([*copies, 4 * rng.random((60, 2))]) + rng.normal(0, 0.002, (96, 2))
    return hopfield.compare(**oracles.by_distance(model, scene, 0.005))


@pytest.mark.parametrize("seed", range(3))
def test_three_copies_and_no_clutter(seed):
    comparison = copies_in_clutter(seed)
    result = hopfield.match_all(comparison, rng=0)
    assert result.assignment.dims == ("copy", "model")
    assert sorted(result.assignment.values.tolist()) == np.arange(36).reshape(3, 12).tolist()
    assert (result.score.diff("copy") <= 0).all()
    assert_allclose(result.energy, [hopfield.energy(comparison, each) for each in result.assignment])
    clutter = comparison.isel(scene=slice(36, None), other_scene=slice(36, None))
    assert hopfield.match_all(clutter).assignment.shape == (0, 12)


def test_copies_by_unary_comparisons_alone_use_up_the_scene():
    result = hopfield.match_all(hopfield.compare([1, 5], [5, 1, 1.1, 5.1], high=1))
    assert result.assignment.values.tolist() == [[1, 0], [2, 3]]
    assert_allclose(result.score, [1, 0.8])


def test_p_value_tells_present_from_absent():
    present, absent = [], []
    for seed in range(12):
        model, scene, _ = oracles.planted(seed, 14, 40, 0.005)
        others = np.random.default_rng([seed, 1]).random((14, 2))
        present.append(
            hopfield.p_value(np.vstack([model[:10], model[10:] + others[10:] - 0.5]), scene, tolerance=0.005, rng=0)
        )
        absent.append(hopfield.p_value(others, scene, tolerance=0.005, rng=seed))
    assert_allclose(present, 0.05)
    assert 0.3 < np.mean(absent) < 0.75
    assert hopfield.p_value(scene, model, tolerance=0.005, decoys=4) == 0.2
    assert hopfield.p_value(scene[:2], scene, tolerance=0.005) == hopfield.p_value([], scene, tolerance=1) == 1


def test_one_seed_gives_one_result_whatever_the_workers_and_the_length_of_calls(monkeypatch):
    model, scene = np.random.default_rng(0).random((2, 150, 2))
    comparison = copies_in_clutter(0)

    def results(workers):
        options = {"rng": 5, "workers": workers}
        return [
            hopfield.match_points(model[:25], scene, tolerance=0.005, starts=6, **options),
            hopfield.p_value(model[:15], scene, tolerance=0.01, decoys=3, **options),
            hopfield.match_all(comparison, **options),
        ]

    expected = results(1)
    for ours, theirs in zip(results(3), expected, strict=True):
        xr.testing.assert_identical(ours, theirs)
    monkeypatch.setattr(threads, "LONGEST_CALL", 20_000)
    for ours, theirs in zip(results(1), expected, strict=True):
        xr.testing.assert_allclose(ours, theirs)


def test_an_interrupt_stops_the_other_threads():
    both_run = threading.Barrier(2, timeout=60)

    def endless(turn):
        both_run.wait()
        while turn:
            yield
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_in_turn(endless, 2, 1e9, 2)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"model": [[0, np.nan]]}, ValueError, "model has NaN"),
        ({"scene": np.eye(3)}, ValueError, "equally many axes"),
        ({"scene": np.zeros((2, 2, 2))}, ValueError, r"\(points, dimensions\)"),
        ({"scene": np.zeros((10**6, 2))}, ValueError, "GB of memory"),
        ({"scene": "points"}, TypeError, "scene is a str"),
        ({"tolerance": 0}, ValueError, "tolerance is 0"),
        ({"tolerance": 1e-200}, ValueError, "times the tolerance"),
        ({"method": "greedy"}, ValueError, "method is 'greedy'"),
        ({"partial": "no"}, TypeError, "partial is 'no'"),
        ({"starts": 0}, ValueError, "starts is 0"),
        ({"workers": 0}, ValueError, "workers is 0"),
    ],
)
def test_match_points_refuses(arguments, error, message):
    with pytest.raises(error, match=message):
        hopfield.match_points(**{"model": np.eye(2), "scene": np.eye(2), "tolerance": 1, **arguments})
