import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from recognition import hopfield
from tests.hopfield import oracles

SQUARE = np.arange(9.0).reshape(3, 3)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("sign", [1, 1, 1, 1, -1, -1]),
        ("linear", [1, 1, 0, -0.5, -1, -1]),
        ("sigmoid", np.tanh([2, 1, 0, -0.5, -1, -98])),
    ],
)
def test_measuring_functions(shape, expected):
    assert_allclose(hopfield.measure([0, -1, 2, 2.5, 3, 100], shape=shape, low=1, high=3), expected, atol=1e-13)


def test_the_sigmoid_is_accurate_everywhere():
    d = np.linspace(0, 60, 100_001)
    assert_allclose(hopfield.measure(d, shape="sigmoid", low=29, high=31), np.tanh(30 - d), rtol=0, atol=1e-13)


def test_a_period_wraps_the_short_way_round():
    assert_allclose(hopfield.measure(np.int16([350, -10, 730, 180]), high=20, period=360), [0, 0, 0, -1])
    assert hopfield.measure(-355, high=20, period=360) == 0.5
    assert hopfield.match(hopfield.compare([359], [340, 721], high=30, period=360)).assignment == 1


def test_measure_keeps_labels_and_refuses_nan():
    given = xr.DataArray([[0.0, 1.0]], {"y": ["a"]}, ("y", "x"))
    assert hopfield.measure(given, high=1).sel(y="a").values.tolist() == [1, -1]
    with pytest.raises(ValueError, match=r"difference has NaN at position \(20,\)"):
        hopfield.measure([0] * 20 + [np.nan], high=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": np.zeros((3, 2))}, r"model has shape \(3, 2\).*match_points"),
        ({"model": [1, 2]}, "both must be vectors or both matrices"),
        ({"scene": [[0, np.nan], [1, 0]]}, "scene has NaN"),
        ({"scene": [[0, np.inf], [1, 0]]}, "scene has inf"),
        ({"shape": "cubic"}, "shape is 'cubic'"),
        ({"low": 1}, "low must be below high"),
        ({"high": 0}, "high is 0"),
        ({"period": -1}, "period is -1"),
        ({"weight": -1}, "weight is -1"),
        ({"scene": np.broadcast_to(0.0, (10**6, 10**6))}, "GB of memory"),
    ],
)
def test_compare_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        hopfield.compare(**{"model": SQUARE, "scene": SQUARE, "high": 1, **arguments})


def test_bad_lists_of_comparisons():
    good = hopfield.compare(SQUARE, SQUARE, high=1)
    for given, error, message in [
        ([], ValueError, "comparisons is empty"),
        (SQUARE, TypeError, "result of compare"),
        ([good, hopfield.compare([1, 2], [1, 2, 3], high=1)], ValueError, "the same features"),
        (good.assign_attrs(weight=0), ValueError, "weight 0"),
        (good.assign_attrs(high=None), TypeError, "high is None"),
        (good.isel(model=[0, 1]), ValueError, "square matrix"),
    ]:
        with pytest.raises(error, match=message):
            hopfield.match(given)


def test_the_diagonal_plays_no_part_and_arguments_are_untouched():
    model, scene, truth = oracles.planted(0, 6, 12)
    with np.errstate(divide="ignore"):
        logs = np.log(oracles.distances(model)), np.log(oracles.distances(scene))
    assert_array_equal(hopfield.match(hopfield.compare(*logs, high=0.1)).assignment, truth)
    assert np.isneginf(logs[0].diagonal()).all()


@pytest.mark.parametrize("dtype", [">f8", "f2", "u1", ">i4"])
def test_any_layout(dtype):
    scene = np.random.default_rng(0).integers(0, 200, (20, 20)).astype(dtype)[::2, ::-2].T
    scene.flags.writeable = False
    assert_array_equal(hopfield.match(hopfield.compare(scene[2:6, 2:6], scene, high=5)).assignment, [2, 3, 4, 5])


def test_labels_are_aligned_and_carried():
    model, scene = xr.DataArray(SQUARE, {"i": list("abc"), "j": list("abc")}), SQUARE[::-1, ::-1]
    sizes = xr.DataArray([1, 2, 3], {"i": list("abc")})
    result = hopfield.match(
        [hopfield.compare(model[:, [1, 2, 0]], scene, high=1), hopfield.compare(sizes[::-1], [3, 2, 1], high=1)]
    )
    assert result.assignment.to_series().to_dict() == {"a": 2, "b": 1, "c": 0}
    assert_allclose(result.energy, -(2 * 3 * 3 + 6) / 3 / 3)
    comparison = hopfield.compare(model, scene, high=1)
    assert hopfield.energy(comparison, result.assignment[::-1]) == hopfield.energy(comparison, [2, 1, 0])
    with pytest.raises(ValueError, match="same labels"):
        hopfield.match([comparison, hopfield.compare(sizes.assign_coords(i=list("abz")), [3, 2, 1], high=1)])
