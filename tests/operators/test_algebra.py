import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from recognition.operators import custom, decide, degree_bound, mean_distance, nearest, potential, voting
from tests.operators import oracles

PROBLEM = [[0], [1]], ["a", "b"], [[0], [1], [2]]
B1 = custom(lambda *_: [[0, 1], [0.5, 1], [1, 1]], "B1")
B2 = custom(lambda *_: [[0.5, 0.5], [1, 1], [1, 0.5]], "B2")
B3 = custom(lambda *_: [[0.1, 0.2], [1, 1], [0.5, 0.5]], "B3")


def test_the_papers_example():
    polynomial = 2 * B2**2 - B1 * B3
    estimates = polynomial(*PROBLEM)
    assert_allclose(estimates, [[0.5, 0.3], [1.5, 1], [1.5, 0]])
    assert (estimates.dims, estimates.category.values.tolist()) == (("object", "category"), ["a", "b"])
    assert (polynomial.degree, repr(polynomial)) == (2, "2 * custom(B2)**2 - custom(B1) * custom(B3)")
    assert (2 * B2**2)(*PROBLEM)[2, 1] == 0.5  # printed as 0.2
    assert (B1 * B2 + 2 * B2**2 + 3 * B1**4).degree == 4


def test_numbers_take_part():
    m1 = B1(*PROBLEM).values
    assert_allclose((1 - B1 / 4)(*PROBLEM), 1 - m1 / 4)
    assert_allclose((np.float64(3) * -B1 + np.int8(2))(*PROBLEM), 2 - 3 * m1)
    assert_array_equal((B1**0)(*PROBLEM), np.ones((3, 2)))
    assert_array_equal((B1 - B1)(*PROBLEM), np.zeros((3, 2)))
    assert sum([B1, B1, B2]) == 2 * B1 + B2
    assert 1 * B1 is B1


def test_repr_is_the_python_that_makes_it():
    polynomial = -0.25 * (nearest(2) - potential()) ** 3 * voting(0.5, 2, mismatches=1) + mean_distance() - 1
    assert repr(polynomial) == (
        "-0.25 * (nearest(power=2.0) - potential())**3 * voting(epsilon=0.5, k=2, mismatches=1) + mean_distance() - 1"
    )


def test_cancelled_terms_have_no_degree():
    assert (B1 * B2 - B2 * B1 + B3).degree == 1
    assert ((B1 + B2) * (B1 - B2) - B1**2 + B2**2 + B3).degree == 1
    assert (B1 + B2) * (B1 - B2) - B1**2 + B2**2 + B3 in {B3}


def test_high_powers_of_sums_stay_accurate_and_small():
    assert_allclose(((B1 - B2) ** 80)(*PROBLEM), (B1(*PROBLEM) - B2(*PROBLEM)) ** 80, rtol=1e-12)
    long = sum(nearest(k) for k in range(1, 21))
    assert (long**677 + (long + B1) ** 677).degree == 677
    assert long**677 != (long + B1) ** 677
    with pytest.raises(ValueError, match="too large"):
        _ = (long**677 - (long + 1) ** 677).degree


def test_a_coefficient_that_would_vanish_stays_in_its_bracket():
    large = custom(lambda *_: np.full((3, 2), 1000.0))
    assert_allclose(((large / 1000) ** 400)(*PROBLEM), np.ones((3, 2)))


def test_operators_are_immutable_values():
    assert voting(0.5, 2) == voting(0.5, k=2) != voting(0.5, 3)
    assert len({nearest(), nearest(8), mean_distance()}) == 2
    polynomial = (nearest() + voting({"a": 1})) ** 2
    assert pickle.loads(pickle.dumps(polynomial)) in {polynomial}
    with pytest.raises(AttributeError):
        nearest().power = 2
    weights = np.ones(1)
    operator = voting(feature_weights=weights)
    weights[0] = 2
    assert operator == voting(feature_weights=[1])


def test_each_base_operator_is_evaluated_once(blobs):
    calls = []

    def count(reference, labels, objects):
        calls.append((len(objects), reference.flags.writeable or objects.flags.writeable))
        return np.ones((len(objects), 3))

    x, y = blobs(2000)
    (custom(count) ** 3 + (custom(count) + nearest()) ** 2 * custom(count))(x, y, x, workers=2)
    assert calls == [(2000, False)]


def test_labelled_results_of_a_function_are_aligned():
    values = np.arange(6.0).reshape(3, 2)
    for result in (
        pd.DataFrame(values, columns=["b", "a"]),
        xr.DataArray(values.T, {"category": ["b", "a"]}, ("category", "object")),
    ):
        assert_array_equal(custom(lambda *_, result=result: result)(*PROBLEM), values[:, ::-1])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: B1**-1, ValueError, "power is -1"),
        (lambda: B1**0.5, TypeError, "power is 0.5"),
        (lambda: B1 * np.nan, ValueError, "coefficient is nan"),
        (lambda: B1 + "a", TypeError, "unsupported"),
        (lambda: B1 / B2, TypeError, "divisor"),
        (lambda: B1 * 1e200 * 1e200, OverflowError, "coefficient"),
        (lambda: ((B1 + 1) ** 2000)(*PROBLEM), OverflowError, "beyond float64"),
        (lambda: custom(3), TypeError, "f is a int"),
        (lambda: custom(lambda *_: [1, 2], "short")(*PROBLEM), ValueError, r"custom\(short\) has shape \(2,\)"),
        (lambda: custom(lambda *_: np.full((3, 2), np.nan))(*PROBLEM), ValueError, "NaN"),
        (lambda: decide([[1]], 2, 1), ValueError, "low must be at most high"),
        (lambda: decide([[np.nan]], 1, 2), ValueError, "estimates has NaN"),
        (lambda: degree_bound(3, 2, 0, 1), ValueError, "low is 0"),
        (lambda: degree_bound(3, 2, 2, 1), ValueError, "at most high"),
        (lambda: degree_bound(0, 2, 1, 2), ValueError, "objects is 0"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_threshold_rule():
    assert decide([[0.9, 1, 1.5, 2, 2.1, np.inf]], 1, 2).values.tolist() == [[0, -1, -1, -1, 1, 1]]
    assert decide(np.float32([0.1]), 0.1, 0.1).item() == 1  # float32's 0.1 is the larger
    answers = decide(B2(*PROBLEM), 0.6, 0.9)
    assert answers.sel(category="b").values.tolist() == [0, 1, 0]
    assert decide(pd.DataFrame({"oak": [3]}, ["first"]), 1, 2).sel(object="first", category="oak") == 1


@pytest.mark.parametrize(
    ("q", "classes", "expected"), [(3, 2, (8, 6)), (10, 2, (39, 33)), (100, 3, (677, 568)), (1, 5, (1, 1))]
)
def test_known_degree_bounds(q, classes, expected):
    assert (degree_bound(q, classes, 1, 2), degree_bound(q, classes, 1, 2, disjoint=True)) == expected


def test_the_bound_is_exact_where_the_quotient_is_whole_or_nearly():
    for k in range(1, 50):
        for high in 2.0**k - 1, np.nextafter(2.0**k - 1, 1), np.nextafter(2.0**k - 1, np.inf):
            assert degree_bound(2, 1, 1, high) == oracles.degree_bound(2, 1, 1, high)
    assert degree_bound(10**18, 2, 1, 2) == pytest.approx(1e18 * np.log(6e18))
