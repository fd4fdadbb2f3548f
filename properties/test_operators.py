import numpy as np
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from recognition.operators import correct, custom, decide, degree_bound, voting
from tests.operators import oracles
from tropical.testing import filled

# Small whole numbers keep every law exact in floating point.
MATRICES = np.random.default_rng(0).integers(-2, 3, size=(3, 4, 2)) * 1.0
PROBLEM = [[0], [1]], [0, 1], np.zeros((4, 1))
BASES = [(custom(lambda *_, m=m: m, f"B{k}"), m) for k, m in enumerate(MATRICES)]
UNSHRUNK = settings(phases=[Phase.generate], max_examples=1000, database=None)


def combined(parts):
    """Pairs of an operator and the matrix that NumPy gets by the same steps."""
    return st.one_of(
        st.builds(lambda a, b: (a[0] + b[0], a[1] + b[1]), parts, parts),
        st.builds(lambda a, b: (a[0] - b[0], a[1] - b[1]), parts, parts),
        st.builds(lambda a, b: (a[0] * b[0], a[1] * b[1]), parts, parts),
        st.builds(lambda a, c: (c * a[0], c * a[1]), parts, st.integers(-2, 2)),
        st.builds(lambda a, k: (a[0] ** k, a[1] ** k), parts, st.integers(0, 2)),
    )


leaves = st.sampled_from(BASES)
twins = leaves | combined(leaves) | combined(combined(leaves))
polynomials = twins.map(lambda twin: twin[0])


def assert_same(left, right):
    assert left == right
    assert hash(left) == hash(right)
    assert_array_equal(left(*PROBLEM), right(*PROBLEM))


@given(twins)
def test_arithmetic_acts_element_by_element(twin):
    assert_array_equal(twin[0](*PROBLEM), twin[1])


@given(polynomials, polynomials)
def test_commutative(a, b):
    assert_same(a + b, b + a)
    assert_same(a * b, b * a)
    assert a + b != a + b + BASES[0][0]


@given(polynomials, polynomials, polynomials)
def test_associative(a, b, c):
    assert_same((a + b) + c, a + (b + c))
    assert_same((a * b) * c, a * (b * c))


@given(polynomials, polynomials, polynomials, st.sampled_from([-3, 0, 0.5]))
def test_distributive(a, b, c, number):
    assert_same(a * (b + c), a * b + a * c)
    assert_same(number * (b + c), number * b + number * c)


@given(polynomials, polynomials)
def test_degrees(a, b):
    assert (a * b).degree == (0 if 0 * a in (a, b) else a.degree + b.degree)
    assert (a**3).degree == 3 * a.degree
    assert (a * b + b - b * a).degree == b.degree


@st.composite
def elections(draw):
    n, size = draw(st.integers(1, 7)), draw(st.integers(1, 6))
    k = draw(st.none() | st.integers(1, n))
    problem = draw(filled((size, n), [0, 1, 2, 3], float)), draw(filled((size,), [0, 1, 2], int))
    parameters = {
        "epsilon": draw(filled((n,), [0, 1, 2], float)),
        "k": k,
        "mismatches": draw(st.integers(0, k + 1)) if k else 0,
        "feature_weights": draw(st.none() | filled((n,), [0, 0.25, 1, 3], float)),
        "object_weights": draw(filled((size,), [1, 0, 2.5], float)),
    }
    return (*problem, draw(filled((3, n), [0, 1, 2, 3], float))), parameters


@given(elections())
def test_voting_equals_the_enumeration_of_support_sets(election):
    problem, parameters = election
    expected = oracles.voting(*problem, **parameters)
    assert_array_equal(voting(**parameters, normalize=False)(*problem), expected)
    assert_allclose(voting(**parameters)(*problem), oracles.normalized(expected))


def test_elections_reach_all_six_formulas():
    def formula(election):
        problem, parameters = election
        has_votes = oracles.voting(*problem, **parameters).any()
        kind = "all" if parameters["k"] is None else "mismatches" if parameters["mismatches"] else "k"
        return (kind, parameters["feature_weights"] is None) if has_votes else None

    for wanted in [(kind, plain) for kind in ("all", "k", "mismatches") for plain in (False, True)]:
        assert find(elections(), lambda each, wanted=wanted: formula(each) == wanted, settings=UNSHRUNK)


thresholds = st.lists(st.floats(0.01, 100), min_size=2, max_size=2).map(sorted)


@given(st.integers(1, 40), st.integers(1, 9), thresholds)
def test_the_degree_bound_is_the_least_that_suffices(q, classes, limits):
    assert degree_bound(q, classes, *limits) == oracles.degree_bound(q, classes, *limits)
    assert degree_bound(q, classes, *limits, disjoint=True) == oracles.degree_bound(q, 1, *limits)


@given(st.integers(1, 3), st.booleans(), thresholds, st.data())
def test_correct_makes_no_error_on_distinguishable_objects(n, overlapping, limits, data):
    features = st.integers(-2, 2).map(float) | st.floats(-1e6, 1e6)
    rows = data.draw(st.lists(st.tuples(st.just(1.0), *[features] * n), min_size=1, max_size=40, unique=True))
    labels = data.draw(filled((len(rows),), [0, 1, 2], int))
    members = labels[:, None] == np.unique(labels)
    if overlapping:
        labels = members = members | data.draw(filled(members.shape, [False, True], bool))
    assert_array_equal(decide(correct(rows, labels, *limits)(None, None, rows), *limits), members)
