"""Saving and drawing what the matchers return."""

import io

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import recognition
from recognition import hopfield
from recognition.plot import matches
from tests.hopfield import oracles

MODEL, SCENE, TRUTH = oracles.planted(0, 6, 15)
NAMED = xr.DataArray(MODEL, {"point": ["$a^$", "字", "c", "d", "e", "f"]}, ("point", "axis"))
COMPARISON = hopfield.compare(**oracles.by_distance(MODEL, SCENE, 0.002))
IMAGE = recognition.photographs(2, 320).values[1]
RESULTS = {
    "compare": lambda: hopfield.compare(NAMED[:, 0], SCENE[:, 0], high=1, period=2),
    "gradient": lambda: hopfield.gradient(COMPARISON, TRUTH),
    "match": lambda: hopfield.match(COMPARISON),
    "named": lambda: hopfield.match_points(NAMED, SCENE, tolerance=0.002),
    "empty": lambda: hopfield.match_points([], SCENE, tolerance=1),
    "anneal": lambda: hopfield.anneal(COMPARISON, rng=0),
    "copies": lambda: hopfield.match_all(COMPARISON),
    "no copies": lambda: hopfield.match_all(COMPARISON, threshold=1),
    "p_value": lambda: hopfield.p_value(MODEL, SCENE, tolerance=0.002),
    "found": lambda: hopfield.locate(IMAGE[100:220, 60:180], IMAGE, rng=0),
    "not found": lambda: hopfield.locate(np.eye(9), IMAGE),
    "quadratic": lambda: hopfield.quadratic_assignment(np.eye(2, dtype=int), np.eye(3, dtype=int)),
}


@pytest.mark.parametrize("name", RESULTS)
def test_results_survive_saving(name, tmp_path):
    result = RESULTS[name]()
    recognition.save(result, tmp_path / "result.nc")
    xr.testing.assert_identical(recognition.load(tmp_path / "result.nc"), result)


def drawn(figure):
    figure.savefig(io.BytesIO())
    return figure.axes


@pytest.mark.parametrize("name", ["named", "copies"])
def test_a_match_marks_its_scene_features(name):
    left, right = drawn(matches.match(RESULTS[name](), MODEL, SCENE))
    assert_array_equal(right.collections[-1].get_offsets(), SCENE[TRUTH])
    assert [each.get_text() for each in left.texts] == [each.get_text() for each in right.texts] != []


def test_a_located_template_is_outlined():
    _, right = drawn(matches.match(RESULTS["found"](), IMAGE[100:220, 60:180], IMAGE))
    assert_allclose(right.lines[0].get_xydata()[[0, 2]], [[59.5, 99.5], [179.5, 219.5]], atol=0.5)
    assert drawn(matches.match(RESULTS["not found"](), np.eye(9), IMAGE))[1].get_title() == "Not found"


def test_the_history_is_drawn():
    result = RESULTS["anneal"]()
    assert_array_equal(drawn(matches.energy_history(result))[0].lines[0].get_ydata(), result.history)


def test_plots_refuse_what_does_not_fit():
    result = RESULTS["match"]()
    with pytest.raises(TypeError, match="must come from anneal"):
        matches.energy_history(result)
    with pytest.raises(ValueError, match="model has 15 points"):
        matches.match(result, SCENE, MODEL)
    with pytest.raises(ValueError, match="scene has only 3 points"):
        matches.match(result, MODEL, SCENE[:3])
