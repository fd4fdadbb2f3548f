import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import noise
from recognition import template
from recognition.testing import glyph_sets
from tests import oracles
from tropical.testing import filled


@given(patterns=glyph_sets(largest=17), data=st.data())
def test_scores_equal_the_formula(patterns, data):
    labels = data.draw(st.lists(st.integers(0, 12), min_size=len(patterns), max_size=len(patterns)))
    images = data.draw(filled((4, *patterns.shape[1:]), [False, True], bool))
    result = template.recall(template.learn(patterns, labels), images)
    scores = oracles.template_scores(patterns, labels, images)
    ranked = np.sort(np.pad(scores, ((0, 0), (0, 1)), constant_values=np.inf), axis=1)
    assert_allclose(result.score, ranked[:, 0], atol=1e-9)
    assert_allclose(result.margin, ranked[:, 1] - ranked[:, 0], atol=1e-9)
    assert_allclose(scores[np.arange(4), result.winner], ranked[:, 0], atol=1e-9)
    assert_array_equal(result.label, np.array(list(dict.fromkeys(labels)))[result.winner])


small_sets = st.tuples(st.integers(2, 4), st.integers(1, 2), st.integers(2, 6)).flatmap(
    lambda shape: filled(shape, [False, True], bool)
)


@given(patterns=small_sets)
def test_certify_equals_brute_force(patterns):
    images, loses = oracles.template_losses(patterns)
    flips = (images[:, None] != patterns).sum(axis=(2, 3))
    expected = np.where(loses, flips, patterns[0].size + 1).min(axis=0) - 1
    assert_array_equal(template.certify(template.learn(patterns)).radius, expected)


@given(patterns=small_sets, peak_rate=st.sampled_from([0, 0.01, 0.3, 1]))
def test_error_rate_bounds_the_exact_rate_and_equals_it_against_one_rival(patterns, peak_rate):
    profile = noise.published_profile()
    images, loses = oracles.template_losses(patterns)
    chance = dict(zip(profile.distance.values, peak_rate * profile.frequency.values / 13204, strict=True))
    exact = []
    for mu, pattern in enumerate(patterns):
        rates = np.vectorize(lambda tau: chance.get(tau, 0.0))(oracles.signed_distance(pattern))
        exact.append(np.where(images != pattern, rates, 1 - rates).prod(axis=(1, 2)) @ loses[:, mu])
    bound = template.error_rate(template.learn(patterns), profile, peak_rate=peak_rate).values
    assert (bound >= np.array(exact) - 1e-12).all()
    if len(patterns) == 2:
        assert_allclose(bound, exact, atol=1e-12)
