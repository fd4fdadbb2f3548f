"""The exact probability that noise leaves a kernel whole. It replaces the paper's Theorem 3, which is false."""

import math
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from noise.distance import signed_distance
from noise.faults import faults_of, setting_attrs
from noise.images import image_array, image_dims, kind_of
from tropical.runtime import checks
from tropical.runtime.checks import Array


def survival(
    image: ArrayLike, profile: xr.Dataset, depth: Any, *, draws: int | None = None, peak_rate: float | None = None
) -> xr.DataArray:
    """The probability that a copy from `simulate` still covers the image's kernel at this depth.

    That is the probability that the pattern's own output fires in an `eroded` memory. Under K draws on
    a binary image it is (1 − q)^K, where q is the share of draws deeper than `depth` inside the region.
    Under independent changes it is the product of (1 − rate) over the kernel's pixels.

    Parameters
    ----------
    image : (..., y, x) array-like or DataArray
    profile, draws, peak_rate
        As in `simulate`.
    depth : int, or a sequence of them

    Returns
    -------
    DataArray over the stack's dimensions, then `depth` if it is a sequence

    Examples
    --------
    >>> square, profile = np.pad(np.ones((6, 6), bool), 3), noise.truncate(noise.published_profile(), 2)
    >>> noise.survival(square, profile, [0, 1, 2], draws=2).values.round(3)
    array([0.309, 0.758, 1.   ])
    """
    images = image_array("image", image)
    depths = [checks.integer("depth", each) for each in (depth if np.ndim(depth) else [depth])]
    chances = np.empty((*images.shape[:-2], len(depths)))
    for index in np.ndindex(images.shape[:-2]):
        curve = _curve(images[index], profile, draws, peak_rate)
        chances[index] = [curve[min(each, len(curve) - 1)] for each in depths]
    result = _over_stack(chances, image, "survival", draws, peak_rate, "depth").assign_coords(depth=depths)
    return result if np.ndim(depth) else result.isel(depth=0)


def least_depth(
    image: ArrayLike,
    profile: xr.Dataset,
    probability: float,
    *,
    draws: int | None = None,
    peak_rate: float | None = None,
) -> xr.DataArray:
    """The least depth at which `survival` reaches `probability`, for one image or each of a stack.

    Raises
    ------
    ValueError
        If that depth would erode a binary image away, as no memory can learn an empty kernel.

    Examples
    --------
    >>> square, profile = np.pad(np.ones((6, 6), bool), 3), noise.truncate(noise.published_profile(), 2)
    >>> int(noise.least_depth(square, profile, 0.99, draws=2))
    2
    """
    images = image_array("image", image)
    probability = checks.number("probability", probability, least=0, most=1)
    depths = np.empty(images.shape[:-2], np.int64)
    for index in np.ndindex(depths.shape):
        curve = _curve(images[index], profile, draws, peak_rate)
        depth = depths[index] = np.argmax(curve >= probability)
        if kind_of(images) == "binary" and not (signed_distance(images[index], profile.attrs["metric"]) > depth).any():
            raise ValueError(
                f"probability is {probability}, but {f'image {index}' if index else 'the image'} is eroded away at "
                f"depth {depth}, and no shallower kernel survives more often than {curve[:depth].max(initial=0):.3g}"
            )
    return _over_stack(depths, image, "depth", draws, peak_rate).assign_attrs(probability=probability)


def _curve(image: Array, profile: xr.Dataset, draws: int | None, peak_rate: float | None) -> Array:
    """Survival at depths 0, 1, …, up to the first at which it is certain."""
    faults = faults_of(image, profile, draws, peak_rate)
    if kind_of(image) == "binary":
        tau = signed_distance(image, profile.attrs["metric"]).ravel()[faults.pixels[faults.start]]
        deeper = tau > np.arange(tau.max(initial=0) + 1)[:, None]  # (depth, ring)
        if draws is not None:
            return (1 - deeper @ faults.chance).clip(0, 1) ** draws
        return np.prod((1 - faults.chance) ** (deeper * (faults.stop - faults.start)), axis=1)
    # A level is clipped at 0, so only those above the depth can fall by more than it.
    depths = np.arange(min(faults.drop.max(initial=0), math.ceil(image.max(initial=0))) + 1)
    exposed = image.size - np.searchsorted(np.sort(image, axis=None), depths, "right")
    harmful = ((faults.drop > depths[:, None]) @ faults.chance).clip(0, 1)
    if draws is None:
        return (1 - harmful) ** exposed
    return np.array([_last_draws_spare(draws, image.size, *each) for each in zip(exposed, harmful, strict=True)])


def _last_draws_spare(draws: int, size: int, exposed: int, harmful: float) -> float:
    """E[(1 − harmful)^D], where D counts the distinct exposed pixels that the draws hit.

    A later draw on a gray pixel replaces an earlier one, so each pixel that is hit risks harm just once.
    """
    if not exposed or not harmful:
        return 1.0
    distinct = np.arange(min(draws, exposed) + 1)
    fresh = (exposed - distinct) / size
    safe = np.ones(1)  # safe[d]: d distinct pixels hit so far, none of them harmed
    for _ in range(draws):
        stay, advance = safe * (1 - fresh[: len(safe)]), safe * fresh[: len(safe)] * (1 - harmful)
        safe = np.trim_zeros((np.append(stay, 0) + np.append(0, advance))[: len(distinct)], "b")
        if not safe.size or safe.sum() < 1e-300:
            return 0.0
    return float(safe.sum())


def _over_stack(
    values: Array, image: Any, name: str, draws: int | None, peak_rate: float | None, *extra: str
) -> xr.DataArray:
    attrs = setting_attrs(draws, peak_rate)
    if not checks.is_labeled(image):
        return xr.DataArray(
            values, dims=(*image_dims(values.ndim - len(extra) + 2)[:-2], *extra), name=name, attrs=attrs
        )
    coords = {key: coord for key, coord in image.coords.items() if set(coord.dims) <= set(image.dims[:-2])}
    return xr.DataArray(values, coords, (*image.dims[:-2], *extra), name, attrs)
