"""The benchmark checks before it times, and reports what it could not run."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import recognition
from bench.registry import Case, Contest, Context
from bench.timing import WrongResultError, time_case

ROOT = Path(__file__).parents[2]


def timed(ours, rivals):
    context = Context(np.random.default_rng(0), 1, True, None, ROOT)
    return time_case(Case("case", lambda context: Contest(ours, rivals), None), context, [1, 2])


def test_a_result_that_differs_from_a_rivals_is_refused():
    with pytest.raises(WrongResultError, match="against NumPy"):
        timed(lambda workers: 1, {"NumPy": lambda: 2})


def test_a_result_that_depends_on_the_workers_is_refused():
    with pytest.raises(WrongResultError, match="2 workers"):
        timed(lambda workers: workers, {"NumPy": lambda: 1})


def test_a_missing_rival_is_skipped_by_name():
    timing = timed(lambda workers: 1, {"absent": lambda: importlib.import_module("no_such_peer"), "NumPy": lambda: 1})
    assert (timing.missing, timing.rival) == (["absent"], "NumPy")


def test_selected_cases_are_sorted_saved_and_drawn(python, tmp_path):
    script = "import runpy; runpy.run_module('bench', run_name='__main__')"
    cases = "^matmul float64 4$", "^identity", "scanned digits, 100 bool"
    output = python(script, *cases, "--quick", "--output", tmp_path / "times.nc", "--plots", tmp_path, cwd=ROOT)
    results = recognition.load(tmp_path / "times.nc")
    assert sorted(results.case.values) == ["identity 1000", "matmul float64 4"]
    assert (results.ratio.diff("case") >= 0).all()
    assert "numba" in results.attrs["versions"]
    assert "missing digits/scanned_digits.npz" in output
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["scaling.png", "speed.png"]
