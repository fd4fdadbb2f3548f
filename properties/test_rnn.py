import warnings

import numpy as np
from hypothesis import find, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from recognition import rnn
from tests.rnn import oracles

generators = st.integers(0, 2**32).map(np.random.default_rng)


@st.composite
def networks(draw, largest=12, loads=(0.01, 1, 30)):
    """A network and its leak. A load of up to 1 is stable, as the leak makes up for what excitation can add."""
    n, classes, density = draw(st.integers(1, largest)), draw(st.integers(1, 4)), draw(st.sampled_from([0.2, 1]))
    plus, minus, arrivals, negative = oracles.random_network(draw(generators), n, classes, density)
    inhibition, load = draw(st.sampled_from([0, 1, 20])), draw(st.sampled_from(loads))
    return (plus, inhibition * minus, load * arrivals, negative), draw(st.sampled_from([0.5, 2]))


@st.composite
def pattern_sets(draw, widths=(2, 3, 5), levels=(2, 3, 5)):
    """Patterns, some of them equal or flat, and their number of levels."""
    rng, count = draw(generators), draw(st.sampled_from(levels))
    shape = (draw(st.integers(1, 7)), draw(st.integers(1, 2)), draw(st.sampled_from(widths)), draw(st.integers(1, 3)))
    shares = rng.dirichlet(np.full(count, draw(st.sampled_from([0.2, 20]))))
    return rng.choice(count, shape, p=shares)[rng.integers(shape[0], size=shape[0])] / (count - 1), count


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*overloaded")
        return function(*arguments, **options)


def test_networks_are_both_clipped_and_not():
    for clipped in True, False:
        find(networks(), lambda case, clipped=clipped: (oracles.steady_state(*case[0], case[1]) == 1).any() == clipped)


@given(case=networks())
def test_the_solution_satisfies_equation_1(case):
    network, leak = case
    state = quietly(rnn.steady_state, *network, leak=leak)
    assert_allclose(state.q, oracles.equation_1(state.q.values, *network, leak), atol=1e-11)
    assert_allclose(state.q, oracles.steady_state(*network, leak), atol=1e-10)
    assert_allclose(state.utilization, state.q.values.sum(axis=1))


@given(case=networks(), rng=generators, count=st.sampled_from([1, 2, 5]))
def test_the_gradient_matches_finite_differences(case, rng, count):
    (plus, minus, arrivals, negative), leak = case
    arrivals, target = arrivals * rng.random((count, 1, 1)), rng.random((count, *arrivals.shape))
    result = quietly(rnn.gradient, plus, minus, arrivals, negative, target, leak=leak)

    def error(up=0, down=0):
        return ((oracles.steady_state(plus + up, minus + down, arrivals, negative, leak) - target) ** 2).sum() / 2

    step = 1e-7
    up, down = step * rng.normal(size=plus.shape), step * rng.normal(size=minus.shape)
    assert_allclose(result.error.sum(), error())
    assert_allclose((result.excitatory.values * up).sum(), (error(up) - error(-up)) / 2, 1e-4, 1e-13)
    assert_allclose((result.inhibitory.values * down).sum(), (error(0, down) - error(0, -down)) / 2, 1e-4, 1e-13)


@settings(max_examples=settings().max_examples // 4)
@given(case=networks(largest=5, loads=(0.3, 1)), rng=generators)
def test_the_simulator_agrees_with_the_solver(case, rng):
    network, leak = case
    q = rnn.steady_state(*network, leak=leak).q
    assert_allclose(rnn.simulate(*network, leak=leak, events=500_000, rng=rng).q, q, rtol=0.05, atol=0.003)


@given(case=pattern_sets(levels=[3]), rule=st.sampled_from(["projection", "gradient", "paper"]), rng=generators)
def test_learned_weights_are_symmetric_and_non_negative(case, rule, rng):
    patterns, _ = case
    memory = rnn.learn(patterns, rule=rule, steps=None if rule == "projection" else 12, rng=rng)
    network = rnn.network(memory, patterns)
    plus, minus, own = network.excitatory.values, network.inhibitory.values, np.arange(network.sizes["neuron"])
    assert_array_equal(plus, plus.transpose(2, 3, 0, 1))
    assert_array_equal(minus, minus.transpose(2, 1, 0))
    assert min(plus.min(), minus.min()) >= 0
    assert not plus[own, :, own].any()


@given(case=pattern_sets(widths=(2, 3, 16, 17)), rng=generators)
def test_factored_and_dense_networks_agree(case, rng):
    patterns, levels = case
    memory, dense = rnn.learn(patterns, levels=levels), oracles.projection_weights(patterns, levels)
    images = rnn.distort(patterns[:2], rng.choice([0.2, 0.6]), levels=levels, rng=rng).values
    assert_allclose(rnn.network(memory, images).excitatory, dense, atol=1e-11)
    result = rnn.recall(memory, images)
    for s, image in enumerate(images):
        output, rounds = oracles.recall(dense, image, levels)
        assert_array_equal(result.image[s], output)
        assert result.iterations[s] == rounds
