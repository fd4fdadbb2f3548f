"""Shi–Tomasi corners, each with the direction of the gradient around it."""

import math
from typing import Any, NamedTuple

import numpy as np

from noise.images import image_array, is_color, luminance
from tropical.runtime import checks
from tropical.runtime.checks import Array

# In pixels of the scene.
_BLUR, _WINDOW, _DIRECTION_BLUR = 1.0, 2.0, 4.0
_SPACING = 4.0
_MARGIN = 6.0  # nearer to the border, the response depends on what was cut away
_FAINTEST = 1e-4  # of the strongest response; below it lie rounding and the steps of straight edges
_COPIES = 12  # of the image, while its response is computed


class Corners(NamedTuple):
    """Positions (x, y), strongest first, and angles in radians."""

    points: Array
    angles: Array


def as_gray(name: str, value: Any) -> Array:
    """One binary, gray or colour image as float32 from 0 to 1. Ink is dark."""
    image = image_array(name, value)
    if image.ndim != 2 + is_color(image):
        raise ValueError(f"{name} has shape {image.shape}; it must be one image, (rows, columns) with any RGB last")
    checks.fits_in_memory(f"the corners of {name}, of shape {image.shape},", _COPIES * 4 * image.size)
    checks.finite(name, image)
    gray = luminance(image) if image.ndim == 3 else image == 0 if image.dtype == bool else image
    if not gray.size:
        return np.zeros(gray.shape, np.float32)
    darkest, lightest = float(gray.min()), float(gray.max())
    return ((gray - np.float64(darkest)) / (lightest - darkest or 1)).astype(np.float32, order="C")


def find_corners(image: Array, count: int, scale: float = 1.0) -> Corners:
    """The strongest corners that the image would have if it were enlarged by `scale`, in its own pixels."""
    from scipy import ndimage
    from skimage.feature import corner_shi_tomasi

    margin, spacing = math.ceil(_MARGIN / scale), math.ceil(_SPACING / scale)
    if min(image.shape) <= 2 * margin:
        return Corners(np.empty((0, 2)), np.empty(0))
    response = corner_shi_tomasi(ndimage.gaussian_filter(image, _BLUR / scale), _WINDOW / scale)
    inner = (slice(margin, -margin),) * 2
    is_peak = (response == ndimage.maximum_filter(response, 2 * spacing + 1))[inner]
    y, x = np.argwhere(is_peak & (response[inner] > _FAINTEST * max(response[inner].max(), 0))).T + margin
    strongest = np.argsort(-response[y, x], kind="stable")[:count]
    y, x = y[strongest], x[strongest]
    peak = response[y, x]
    points = np.column_stack(
        [x + _summit(response[y, x - 1], peak, response[y, x + 1]), y + _summit(response[y - 1, x], peak, response[y + 1, x])]
    )
    return Corners(points, _directions(image, points, _DIRECTION_BLUR / scale))


def _summit(before: Array, peak: Array, after: Array) -> Array:
    """Where the parabola through three neighbours peaks, from the middle one."""
    bend = 2 * peak - before - after
    return np.divide(after - before, 2 * bend, out=np.zeros(len(peak)), where=bend > 0).clip(-0.5, 0.5)


def _directions(image: Array, points: Array, sigma: float) -> Array:
    """The direction of the blurred image's gradient, computed at these points alone."""
    offsets = np.arange(-math.ceil(3 * sigma), math.ceil(3 * sigma) + 1)
    x, y = points.round().astype(int).T[..., None] + offsets
    patches = image[y.clip(0, image.shape[0] - 1)[:, :, None], x.clip(0, image.shape[1] - 1)[:, None, :]]
    patches -= patches.mean(axis=(1, 2), keepdims=True)  # the cut-off derivative does not quite sum to 0
    dx, dy = x - points[:, :1], y - points[:, 1:]
    across, down = np.exp(-0.5 * (dx / sigma) ** 2), np.exp(-0.5 * (dy / sigma) ** 2)
    along_x = np.einsum("ny,nyx,nx->n", down, patches, across * dx)
    along_y = np.einsum("ny,nyx,nx->n", down * dy, patches, across)
    return np.arctan2(along_y, along_x)
