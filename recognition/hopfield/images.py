"""Locating a template in an image, by the arrangement of its corners."""

import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from recognition.hopfield import search
from recognition.hopfield.corners import Corners, as_gray, find_corners
from recognition.hopfield.descent import UNMATCHED
from recognition.hopfield.measures import LINEAR, Measure, padded
from recognition.hopfield.pairs import Mixture, scene_table
from recognition.hopfield.turns import Job, run_in_turn
from tropical.runtime import checks, threads
from tropical.runtime.checks import Array
from tropical.runtime.streams import Seed, draw_key, item_generator

TEMPLATE_CORNERS = 30
LEAST_INLIERS = 10
_DISTANCE = Measure(LINEAR, 1.0, 4.0, np.inf)
_ANGLE = Measure(LINEAR, 0.125, 0.5, 2 * np.pi)
_MEASURES = np.array([(*each, 0.25) for each in (_DISTANCE, _ANGLE, _ANGLE, _ANGLE)])
_PENALTY = 0.3
_STARTS, _BREADTH = 8, 1.0  # one pair of directed corners fixes the pose, so a narrow beam is enough
_SCALE_STEP = 1.072  # the most from one scale to the next
_SMALLEST, _LARGEST = 0.1, 10.0
_RESIDUAL = 2.0  # pixels
_TRIALS = 100
_PIXELS_PER_CORNER, _FEWEST_CORNERS, _MOST_CORNERS = 400, 400, 2000
_PAIR_BYTES = 100  # for each pair of the scene's corners, while they are laid out


class Pose(NamedTuple):
    """A transform, the template's corners, and for each the scene's corner that it lands on, or −1."""

    transform: Array
    points: Array
    assignment: Array

    @property
    def inliers(self) -> int:
        """The number of corners that land on one."""
        return int(np.count_nonzero(self.assignment != UNMATCHED))


_NO_POSE = Pose(np.full((3, 3), np.nan), np.empty((0, 2)), np.empty(0, np.int64))


def locate(
    template: ArrayLike,
    image: ArrayLike,
    *,
    scales: tuple[float, float] = (0.75, 1.3),
    corners: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
) -> xr.Dataset:
    """Find a template in an image, at any position and angle and within a range of scales.

    Only the positions and gradient directions of corners are compared, never the pixels around them.

    Parameters
    ----------
    template, image : (y, x) or (y, x, RGB) array-likes
        Binary, gray or colour. The template needs at least 10 corners.
    scales : (least, most)
        The template's size in the image, over its own size. The time grows with the range.
    corners : int, optional
        How many of the image's strongest corners to use; by default from 400 to 2,000, by its area.

    Returns
    -------
    Dataset
        `found` says that at least 10 `inliers` agree on a pose. `transform` is then the 3×3 matrix
        from the template's (x, y, 1) to the image's, with its `scale` and `angle` in radians; they are
        NaN otherwise. `template_points` and `image_points` are the inliers, over (corner, axis).

    Examples
    --------
    >>> image = recognition.photographs(2, side=320)[1].values
    >>> result = hopfield.locate(np.rot90(image[100:220, 60:180]), image, rng=0)
    >>> bool(result.found), round(float(result.scale), 2), round(np.degrees(float(result.angle)))
    (True, 1.0, 90)
    """
    tried, key = _scales(scales), draw_key(rng)
    template, image = as_gray("template", template), as_gray("image", image)
    usual = min(max(image.size // _PIXELS_PER_CORNER, _FEWEST_CORNERS), _MOST_CORNERS)
    corners = usual if corners is None else checks.integer("corners", corners, least=LEAST_INLIERS)
    threads.worker_count(workers, 0)
    scene = find_corners(image, corners)
    pose = _NO_POSE
    if len(scene.points) >= LEAST_INLIERS:
        count = len(scene.points)
        checks.fits_in_memory(f"the pairs of {count:,} corners", _PAIR_BYTES * count**2, "ask for fewer corners")
        table = scene_table([_relations(scene, 1.0)], count)

        def job(turn: int) -> Job[Pose]:
            return _pose_at(template, tried[turn], scene, table, item_generator(key, turn))

        pose = max(run_in_turn(job, len(tried), threads.LONGEST_CALL, workers), key=lambda each: each.inliers)
    found, kept = pose.inliers >= LEAST_INLIERS, pose.assignment != UNMATCHED
    transform = pose.transform if found else _NO_POSE.transform.copy()
    variables = {
        "found": found,
        "transform": (("image_axis", "template_axis"), transform),
        "scale": math.hypot(*transform[:2, 0]),
        "angle": math.atan2(transform[1, 0], transform[0, 0]),
        "inliers": pose.inliers,
        "template_points": (("corner", "axis"), pose.points[kept]),
        "image_points": (("corner", "axis"), scene.points[pose.assignment[kept]]),
    }
    attrs = {"least_scale": float(tried[0]), "most_scale": float(tried[-1]), "corners": corners}
    return xr.Dataset(variables, {"axis": ["x", "y"]}, attrs)


def _scales(given: Any) -> Array:
    limits = checks.real_array("scales", given)
    if limits.shape != (2,) or not _SMALLEST <= limits[0] <= limits[1] <= _LARGEST:
        raise ValueError(f"scales is {given!r}; it must be (least, most), both from {_SMALLEST:g} to {_LARGEST:g}")
    least, most = map(float, limits)
    return np.geomspace(least, most, 1 + math.ceil(math.log(most / least, _SCALE_STEP)))


def _relations(corners: Corners, scale: float) -> list[Array]:
    """What no rigid motion changes in a pair: its length, φ_ij − θ_i, φ_ji − θ_j and θ_i − θ_j.

    Transposing only reorders their similarities, so one direction gives the whole product.
    """
    (x, y), angles = corners.points.T, corners.angles
    dx, dy = x - x[:, None], y - y[:, None]
    bearing = _within_turn(np.arctan2(dy, dx) - angles[:, None])
    return [scale * np.sqrt(dx * dx + dy * dy), bearing, bearing.T, _within_turn(angles[:, None] - angles)]


def _within_turn(angles: Array) -> Array:
    """Angles from −2π to 2π as angles from 0 to 2π, which is several times faster than a remainder."""
    angles += (angles < 0) * (2 * np.pi)
    return angles


def _pose_at(template: Array, scale: float, scene: Corners, table: Array, generator: np.random.Generator) -> Job[Pose]:
    """Match the corners that the template has at one scale, and fit a pose to the matches."""
    model = find_corners(template, TEMPLATE_CORNERS, scale)
    if len(model.points) < LEAST_INLIERS:
        return _NO_POSE
    relations = np.array([_relations(model, scale)])
    unary = padded("the neurons", (len(model.points), len(scene.points)), -np.inf)
    unary[:, : len(scene.points)] = 0
    pairs, rarity = Mixture(relations, table, _MEASURES, True), -np.log1p(relations[0, 0])
    plan = search.new_search(pairs, unary, rarity, _PENALTY, _STARTS, draw_key(generator), _BREADTH)
    found = yield from search.all_starts(plan)
    return _fitted(model.points, scene.points, found.assignment, generator)


def _fitted(model: Array, scene: Array, assignment: Array, generator: np.random.Generator) -> Pose:
    from skimage.measure import ransac
    from skimage.transform import SimilarityTransform

    (rows,) = np.nonzero(assignment != UNMATCHED)
    if len(rows) < 3:
        return _NO_POSE
    fit, agree = ransac(
        (model[rows], scene[assignment[rows]]),
        SimilarityTransform,
        min_samples=2,
        residual_threshold=_RESIDUAL,
        max_trials=_TRIALS,
        stop_probability=0.999,
        rng=generator,
    )
    assignment[rows[~agree]] = UNMATCHED
    return Pose(fit.params, model, assignment)
