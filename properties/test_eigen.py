import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests import oracles
from tropical import eigen, matmul
from tropical.testing import filled, matrices, sizes

BOTH = pytest.mark.parametrize(("semiring", "sign"), [("max-plus", 1), ("min-plus", -1)])


@st.composite
def systems(draw, largest):
    """Max-plus matrices from dense to nearly empty, so that many are reducible or acyclic."""
    n = draw(sizes(largest))
    absent = draw(filled((n, n), [False] + [True] * draw(st.sampled_from([0, 1, n])), bool))
    return np.where(absent, -np.inf, draw(matrices("max-plus", (n, n))))


@BOTH
@given(a=systems(65), scale=st.sampled_from([1, 0.1, 1e-9, 1e9]))
def test_eigen_equation_and_karps_formula(semiring, sign, a, scale):
    result = eigen(sign * scale * a, semiring)
    value, vector = result.eigenvalue.item(), result.eigenvector.values
    assert result.converged
    assert np.isfinite(vector).any()
    assert_allclose(value, sign * scale * oracles.greatest_cycle_mean(a), atol=1e-12 * scale)
    assert_allclose(matmul(sign * scale * a, vector, semiring), value + vector, atol=1e-10 * scale)


@given(a=systems(17), never=st.sampled_from([-1e12, -1e30]))
def test_a_huge_weight_for_an_absent_edge_changes_no_critical_cycle(a, never):
    expected, found = eigen(a), eigen(np.maximum(a, never))
    if np.isfinite(expected.eigenvalue):
        assert_allclose(found.eigenvalue, expected.eigenvalue, atol=1e-12)
        assert_array_equal(found.critical, expected.critical)


@BOTH
@given(a=systems(17))
def test_cycle_time_is_the_best_mean_that_a_node_reaches(semiring, sign, a):
    reaches = oracles.closure(np.where(np.isfinite(a), 0, -np.inf), "max-plus") == 0
    expected = [oracles.greatest_cycle_mean(a[row][:, row]) for row in reaches]
    assert_allclose(eigen(sign * a, semiring).cycle_time, sign * np.array(expected), atol=1e-12)


@BOTH
@given(a=systems(33), scale=st.sampled_from([1, 0.1, 1 / 3]))
def test_critical_marks_every_critical_cycle(semiring, sign, a, scale):
    mean, expected = oracles.greatest_cycle_mean(a), np.zeros(len(a), bool)
    if mean > -np.inf:
        length = next(k for k in range(1, len(a) + 1) if abs(k * mean - round(k * mean)) < 1e-9)
        neutral = length * a - round(length * mean)  # whole numbers, whose critical cycles weigh 0
        expected = oracles.matmul(neutral, oracles.closure(neutral, "max-plus")).diagonal() == 0
    assert_array_equal(eigen(sign * scale * a, semiring).critical, expected)
