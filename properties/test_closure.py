import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests import oracles
from tropical import closure, identity, matmul, paths, power, route
from tropical.testing import graphs, layouts, matrices, sizes

EVERY_SEMIRING = pytest.mark.parametrize("semiring", oracles.SEMIRINGS)


def weight_of(nodes, a, semiring):
    _, times, _, one = oracles.SEMIRINGS[semiring]
    return times.reduce([one, *(a[edge] for edge in itertools.pairwise(nodes))])


@EVERY_SEMIRING
@given(data=st.data())
def test_closure_is_the_idempotent_solution_of_its_equation(semiring, data):
    a = data.draw(graphs(semiring, largest=257))
    star = closure(a, semiring, workers=1)
    assert_array_equal(star, oracles.closure(a, semiring))
    assert_array_equal(matmul(star, star, semiring), star)
    assert_array_equal(oracles.SEMIRINGS[semiring][0](identity(len(a), semiring), matmul(a, star, semiring)), star)
    assert_array_equal(closure(data.draw(layouts(a)), semiring, workers=3), star)


@EVERY_SEMIRING
@given(data=st.data())
def test_routes_are_simple_and_attain_the_closure(semiring, data):
    a = data.draw(graphs(semiring))
    best, nodes = paths(a, semiring), st.integers(0, len(a) - 1)
    unreachable = best.weight.values == oracles.SEMIRINGS[semiring][2]
    assert_array_equal(best.predecessor < 0, unreachable | np.eye(len(a), dtype=bool))
    for source, target in data.draw(st.lists(st.tuples(nodes, nodes), min_size=8, max_size=8)):
        if not unreachable[source, target]:
            found = route(best, source, target)
            assert (found[0], found[-1], len(set(found))) == (source, target, len(found))
            assert weight_of(found, a, semiring) == best.weight[source, target]


@pytest.mark.parametrize("semiring", ["max-plus", "min-plus", "max-times"])
@given(data=st.data(), dtype=st.sampled_from([np.float32, np.float64]))
def test_rounding_neither_diverges_nor_loops(semiring, data, dtype):
    """Scaling leaves neutral cycles neutral, but no longer exactly."""
    whole = data.draw(graphs(semiring))
    scale = (lambda a: a**0.3) if semiring == "max-times" else (lambda a: a * 0.1)
    a, tolerance = scale(whole).astype(dtype), 5000 * np.finfo(dtype).eps
    best = paths(a, semiring)
    assert_allclose(best.weight, scale(oracles.closure(whole, semiring)), rtol=tolerance, atol=tolerance)
    for target in np.flatnonzero(best.predecessor[0] >= 0)[:8]:
        assert_allclose(
            weight_of(route(best, 0, target), a, semiring), best.weight[0, target], rtol=tolerance, atol=tolerance
        )


@given(data=st.data(), n=sizes(33), excess=st.integers(0, 1))
def test_closure_diverges_exactly_when_a_cycle_gains_and_names_one(data, n, excess):
    a = data.draw(matrices("max-plus", (n, n)))
    mean = oracles.greatest_cycle_mean(a)
    if mean > -np.inf:
        a = a - np.ceil(mean) + excess
    if mean == -np.inf or not excess:
        assert_array_equal(closure(a), oracles.closure(a, "max-plus"))
        return
    with pytest.raises(ValueError, match="diverges") as caught:
        closure(a)
    nodes = [int(node) for node in str(caught.value).split("cycle ")[1].split(" has")[0].split(" -> ")]
    assert nodes[0] == nodes[-1]
    assert weight_of(nodes, a, "max-plus") > 0


@EVERY_SEMIRING
@given(data=st.data(), n=sizes(33), k=st.integers(0, 6))
def test_power_is_repeated_multiplication(semiring, data, n, k):
    a, expected = data.draw(matrices(semiring, (n, n))), oracles.identity(n, semiring)
    for _ in range(k):
        expected = oracles.matmul(expected, a, semiring)
    assert_array_equal(power(a, k, semiring), expected)
