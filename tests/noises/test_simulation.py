import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import noise
from tropical.runtime import threads

BINARY, GRAY = noise.published_profile("binary"), noise.published_profile("gray")
NEAR = noise.truncate(BINARY, 3)
SQUARE = np.pad(np.ones((8, 8), bool), 4)


@pytest.mark.parametrize("peak_rate", [0.02, 0.3, 1])
def test_estimating_a_simulation_gives_back_its_rates(peak_rate):
    measured = noise.estimate_profile(SQUARE, noise.simulate(SQUARE, NEAR, peak_rate=peak_rate, samples=20_000, rng=0))
    assert_allclose(noise.truncate(measured, 3).rate, peak_rate * NEAR.frequency / 13204, rtol=0.06)
    assert not measured.frequency.sel(distance=[-4, 4]).any()
    again = noise.estimate_profile(SQUARE, noise.simulate(SQUARE, measured, samples=20_000, rng=1))
    assert_allclose(again.rate, measured.rate, rtol=0.06)


@pytest.mark.parametrize("rate", [0.03, 0.4])
def test_flips_are_even_and_independent(rate):
    flips = (noise.salt_and_pepper(SQUARE, rate, samples=40_000, rng=0).values != SQUARE).reshape(40_000, -1)
    assert abs(flips.mean(axis=0) - rate).max() < 5 * np.sqrt(rate / 40_000)
    assert abs(np.corrcoef(flips.T) - np.eye(256)).max() < 0.035
    assert abs((flips[1:] & flips[:-1]).mean() / rate**2 - 1) < 0.05


def test_draws_follow_the_share_of_the_rings_that_the_image_has():
    copies = noise.simulate(SQUARE, BINARY, draws=1, samples=50_000, rng=0)
    assert ((copies != SQUARE).sum(["y", "x"]) == 1).all()
    assert_allclose(noise.estimate_profile(SQUARE, copies).share, noise.truncate(BINARY, 4).share, atol=0.006)


def test_a_pixel_drawn_twice_stays_wrong():
    image = np.array([[False, True]])
    assert_array_equal(noise.simulate(image, BINARY, draws=200, samples=20, rng=0), [~image] * 20)


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", ">i4"])
def test_gray_draws_follow_the_table_and_clip(dtype):
    image, profile = np.full((4, 4), 128, dtype), noise.truncate(GRAY, 20)
    copies = noise.simulate(image, profile, draws=1, samples=50_000, rng=0)
    assert copies.dtype == np.dtype(dtype).newbyteorder("=")
    assert_allclose(noise.truncate(noise.estimate_profile(image, copies), 20).share, profile.share, atol=0.003)
    ends = noise.simulate(np.array([[3, 250]], dtype), GRAY, draws=5, samples=500, rng=0)
    assert (ends.min(), ends.max()) == (0, 255)


def test_gray_changes_exclude_one_another():
    original = np.full((1, 10), 100)
    profile = noise.estimate_profile(original, original - [[5, 5, 5, 5, -9, -9, -9, 1, 1, 0]])
    measured = noise.estimate_profile(original, noise.simulate(original, profile, samples=20_000, rng=0))
    assert_allclose(measured.rate, profile.rate, atol=0.004)


@pytest.mark.parametrize(
    ("kind", "on_paper", "on_ink"), [("additive", 0.3, 0), ("subtractive", 0, 0.3), ("mixed", 0.3, 0.3)]
)
def test_salt_and_pepper(kind, on_paper, on_ink):
    flips = noise.salt_and_pepper(SQUARE, 0.3, kind, samples=2000, rng=0).values != SQUARE
    assert_allclose([flips[:, ~SQUARE].mean(), flips[:, SQUARE].mean()], [on_paper, on_ink], atol=0.006)
    gray = noise.salt_and_pepper(np.full((16, 16), 9, np.uint8), 0.3, kind, samples=2000, rng=0).values
    expected = np.array([on_paper, on_ink]) * 0.3 / (on_paper + on_ink)
    assert_allclose([(gray == 255).mean(), (gray == 0).mean()], expected, atol=0.006)


@pytest.mark.parametrize("amount", [{"draws": 5}, {"peak_rate": 0.3}])
def test_one_seed_gives_one_result(monkeypatch, amount):
    def copies(rng, workers=1, samples=50):
        return noise.simulate(SQUARE, NEAR, **amount, samples=samples, rng=rng, workers=workers).values

    expected, generator = copies(7), np.random.default_rng(7)
    monkeypatch.setattr(threads, "LEAST_SHARE", 10)
    assert_array_equal(copies(generator, workers=3), expected)
    assert_array_equal(copies(7, samples=9), expected[:9])
    assert (copies(generator) != expected).any()


def test_edge_cases():
    pillow = np.asarray(Image.fromarray(SQUARE))
    assert_array_equal(noise.simulate(pillow, NEAR, draws=9, rng=0), noise.simulate(SQUARE, NEAR, draws=9, rng=0))
    assert not noise.simulate(np.zeros((3, 3), bool), NEAR, draws=4).any()
    assert_array_equal(noise.simulate(SQUARE, NEAR, peak_rate=0)[0], SQUARE)
    assert noise.simulate(SQUARE, NEAR, draws=1, samples=0).sizes == {"sample": 0, "y": 16, "x": 16}


@pytest.mark.parametrize(
    ("image", "profile", "arguments", "error", "message"),
    [
        (SQUARE, BINARY, {}, ValueError, "no rate"),
        (SQUARE, BINARY, {"draws": 1, "peak_rate": 0.1}, ValueError, "only one"),
        (SQUARE, BINARY, {"peak_rate": 1.5}, ValueError, "peak_rate is 1.5"),
        (SQUARE, BINARY, {"draws": 1.5}, TypeError, "draws is 1.5"),
        (SQUARE, BINARY, {"draws": 1, "rng": "x"}, TypeError, "rng is 'x'"),
        (SQUARE, BINARY, {"draws": 1, "samples": 10**12}, ValueError, "GB of memory"),
        (SQUARE, GRAY, {"draws": 1}, TypeError, "profile is for gray"),
        (SQUARE * 1, BINARY, {"draws": 1}, TypeError, "noise.binarize"),
        (SQUARE * 1, GRAY, {"peak_rate": 0.1}, ValueError, "peak_rate is for binary"),
        (SQUARE * 300, GRAY, {"draws": 1}, ValueError, "from 0 to 255"),
        (SQUARE[None], BINARY, {"draws": 1}, ValueError, "one image"),
    ],
)
def test_errors(image, profile, arguments, error, message):
    with pytest.raises(error, match=message):
        noise.simulate(image, profile, **arguments)


@pytest.mark.parametrize("amount", [{"draws": 3}, {"peak_rate": 0.05}])
def test_survival_of_binary_kernels_matches_simulation(amount):
    copies = noise.simulate(SQUARE, BINARY, **amount, samples=40_000, rng=0).values
    measured = [(copies >= noise.erode(SQUARE, depth).values).all(axis=(1, 2)).mean() for depth in range(5)]
    assert_allclose(noise.survival(SQUARE, BINARY, range(5), **amount), measured, atol=0.008)


@pytest.mark.parametrize("draws", [1, 6, None])
def test_survival_of_gray_kernels_counts_clipping_and_redrawn_pixels(draws):
    image, depths = np.array([[5, 30, 200]]), [0, 10, 40, 300]
    profile = GRAY.assign(rate=GRAY.share / 2)
    copies = noise.simulate(image, profile, draws=draws, samples=40_000, rng=0).values
    measured = [(copies >= image - depth).all(axis=(1, 2)).mean() for depth in depths]
    assert_allclose(noise.survival(image, profile, depths, draws=draws), measured, atol=0.008)


def test_theorem_3_is_false():
    """It promises 1 − Σ share beyond the depth, however much noise there is."""
    promised = 1 - noise.share_between(NEAR, 1, np.inf)
    assert noise.survival(SQUARE, NEAR, 1, draws=25) < 0.01 < 0.5 < promised


def test_least_depth(letters):
    assert [int(noise.least_depth(SQUARE, NEAR, p, draws=2)) for p in (0.2, 0.6, 0.8, 1)] == [0, 1, 2, 3]
    assert noise.least_depth(letters, NEAR, 0.6, draws=2).sel(pattern="B") == 1
    assert noise.least_depth(np.full((3, 3), 99), noise.truncate(GRAY, 22), 1, draws=1) == 22
    with pytest.raises(ValueError, match="eroded away at depth 4"):
        noise.least_depth(SQUARE, BINARY, 1, draws=2)
