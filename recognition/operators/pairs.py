"""Sums over features, for every pair of a few objects and all the reference objects.

The reference is packed in strips, one object to a lane. Four objects against one strip then stay in registers
while the features go by. Differences are taken directly: the product form |x|² − 2x·u + |u|² loses small
distances, and BLAS rounds a row differently according to its neighbours.
"""

from typing import Any, NamedTuple

import numpy as np

from tropical.products.tiles import TILE_BYTES, TILE_ROWS
from tropical.runtime import checks, threads
from tropical.runtime.checks import Array
from tropical.runtime.compiling import chosen_by_type, compiled, inlined
from tropical.runtime.floats import absolute, multiply_add
from tropical.runtime.vectors import Vector, load, select, store, vector

STRIP = TILE_BYTES // 8  # objects
_DEPTH = 96  # features; this much of a strip stays in the first-level cache
_CACHE_LINE = 64
_PACKING_COST = 1.0  # nanoseconds for one entry


class SquaredDistance(NamedTuple):
    """Σ_f (x_f − u_f)²."""


class Closeness(NamedTuple):
    """Σ_f weight_f · [|x_f − u_f| ≤ epsilon_f]."""

    epsilon: Array
    weight: Array


def pack(values: Array, order: Array, workers: int | None) -> Array:
    """The rows `values[order]` over (strip, feature, lane). Spare lanes repeat the last row."""
    shape = (-(-len(order) // STRIP), values.shape[1], STRIP)
    size = shape[0] * shape[1] * STRIP
    memory = checks.allocate("the packed objects", [size + _CACHE_LINE], np.float64)
    strips = memory[-memory.ctypes.data % _CACHE_LINE // 8 :][:size].reshape(shape)
    threads.run_ranges(
        lambda start, stop: _pack(values, order[start * STRIP :], strips[start:stop]),
        len(strips),
        _PACKING_COST * STRIP * values.shape[1],
        workers,
    )
    return strips


@compiled
def _pack(values: Array, order: Array, strips: Array) -> None:
    for s in range(len(strips)):
        for first in range(0, values.shape[1], _DEPTH):
            for lane in range(STRIP):
                row = np.uint64(order[min(s * STRIP + lane, len(order) - 1)])
                for f in range(np.uint64(first), np.uint64(min(first + _DEPTH, values.shape[1]))):
                    strips[s, f, lane] = values[row, f]


@chosen_by_type
def _add_feature(measure: Any, total: Any, difference: Any, f: Any) -> Any:
    if measure.instance_class is SquaredDistance:
        return lambda measure, total, difference, f: multiply_add(difference, difference, total)
    return lambda measure, total, difference, f: select(
        absolute(difference) <= measure.epsilon[f], total + measure.weight[f], total
    )


@compiled
def measure_pairs(measure: SquaredDistance | Closeness, objects: Array, strips: Array, out: Array) -> None:
    """Set out[i, u] to the `measure` of object i and packed object u. `out` has a column for every lane."""
    zeros, n = vector(strips.dtype, TILE_BYTES), objects.shape[1]
    for s in range(len(strips)):
        for first in range(0, n, _DEPTH):
            for i in range(0, len(objects), TILE_ROWS):
                _tile(measure, zeros, objects, strips, (i, s, first), out)


@inlined
def _tile(measure: Any, zeros: Vector, x: Array, strips: Array, corner: tuple[int, int, int], out: Array) -> None:
    """Add `_DEPTH` more features for four objects. Past the last object, it is simply measured again."""
    (i, s, first), last = corner, len(x) - 1
    i0, i1 = np.uint64(i), np.uint64(min(i + 1, last))
    i2, i3 = np.uint64(min(i + 2, last)), np.uint64(min(i + 3, last))
    j = s * STRIP
    c0 = c1 = c2 = c3 = zeros
    if first:
        c0, c1 = load(zeros, out, (i0, j), STRIP), load(zeros, out, (i1, j), STRIP)
        c2, c3 = load(zeros, out, (i2, j), STRIP), load(zeros, out, (i3, j), STRIP)
    for f in range(np.uint64(first), np.uint64(min(first + _DEPTH, x.shape[1]))):
        u = load(zeros, strips, (s, f, 0), STRIP)
        c0 = _add_feature(measure, c0, u - x[i0, f], f)
        c1 = _add_feature(measure, c1, u - x[i1, f], f)
        c2 = _add_feature(measure, c2, u - x[i2, f], f)
        c3 = _add_feature(measure, c3, u - x[i3, f], f)
    store(out, (i0, j), c0, STRIP)
    store(out, (i1, j), c1, STRIP)
    store(out, (i2, j), c2, STRIP)
    store(out, (i3, j), c3, STRIP)
