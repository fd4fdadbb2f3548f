import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu

import noise
import recognition
from tropical.runtime import threads


def test_worked_examples():
    assert noise.signed_distance([[0, 0, 1, 1]]).tolist() == [[-2, -1, 1, 2]]
    assert noise.distance_transform([[0, 1], [1, 1]]).tolist() == [[0, 1], [1, 1]]
    assert noise.distance_transform([[0, 1], [1, 1]], "taxicab").tolist() == [[0, 1], [1, 2]]


def test_an_image_without_background_is_unreachable():
    result = noise.signed_distance(np.array([np.ones((3, 40)), np.zeros((3, 40))]))
    assert result.dtype == np.int32
    assert (result[0] == noise.UNREACHABLE).all()
    assert (result[1] == -noise.UNREACHABLE).all()


@pytest.mark.parametrize("shape", [(2, 70_000), (70_000, 2), (1, 8190), (8190, 1), (4095, 4096)])
def test_long_distances_are_exact(shape):
    image = np.ones(shape, bool)
    image[-1, -1] = False
    assert_array_equal(noise.distance_transform(image, "taxicab")[::-1, ::-1], np.add.outer(*map(np.arange, shape)))


def test_stacks_equal_scipy_however_the_work_is_cut(monkeypatch):
    stack = np.random.default_rng(0).random((2, 3, 90, 75)) > 0.002
    expected = [[ndimage.distance_transform_cdt(image) for image in row] for row in stack]
    monkeypatch.setattr(threads, "LONGEST_CALL", 500)
    monkeypatch.setattr(threads, "LEAST_SHARE", 100)
    assert_array_equal(noise.distance_transform(stack, workers=3), expected)


@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (0, 3, 3)])
def test_empty_images(shape):
    assert noise.signed_distance(np.ones(shape)).shape == noise.binarize(np.ones(shape)).shape == shape


def test_labels_are_kept(letters):
    for result in noise.distance_transform(letters), noise.signed_distance(letters), noise.erode(letters, 1):
        assert result.dims == letters.dims
        xr.testing.assert_equal(result.pattern, letters.pattern)
    assert type(noise.distance_transform(letters.values)) is np.ndarray


def test_pillows_one_bit_arrays(letters):
    pillow = np.asarray(Image.fromarray(letters.values[0]))
    assert_array_equal(noise.signed_distance(pillow), noise.signed_distance(letters[0]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: noise.distance_transform([1, 0]), ValueError, r"image has shape \(2,\)"),
        (lambda: noise.distance_transform([[1, np.nan]]), ValueError, r"NaN at position \(0, 1\)"),
        (lambda: noise.distance_transform([[1]], "euclidean"), ValueError, "metric is 'euclidean'"),
        (lambda: noise.erode([[0, 1]], 1), TypeError, "noise.binarize"),
        (lambda: noise.erode([[True]], -1), ValueError, "depth is -1"),
        (lambda: noise.binarize([[0, np.inf]]), ValueError, "finite"),
        (lambda: noise.binarize([[0, 1]], ink="red"), ValueError, "ink is 'red'"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_threshold_is_otsus():
    for photograph in recognition.photographs(12, 70).values:
        assert_array_equal(noise.binarize(photograph, "light"), photograph > threshold_otsu(photograph))


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i8", "f2", "f4", "f8"])
def test_ink_is_the_side_that_the_border_avoids(letters, dtype):
    grain = np.random.default_rng(0).integers(0, 9, letters.shape)
    for ink, paper in (20, 240), (240, 20), (100, 130):
        assert_array_equal(noise.binarize((np.where(letters, ink, paper) + grain).astype(dtype)), letters)


def test_binarize_colour_overrides_and_flat_images(letters):
    color = np.where(letters.values[0, ..., None], [200, 0, 0], [255, 255, 200]).astype(np.uint8)
    assert_array_equal(noise.binarize(color), letters[0])
    assert_array_equal(noise.binarize(color, ink="light"), ~letters[0])
    assert_array_equal(noise.binarize(~letters), ~letters)
    assert_array_equal(noise.binarize(np.where(letters, -1e308, 1e308)), letters)
    assert not noise.binarize(np.full((5, 6), 7), ink="dark").any()
