"""Sums over features, for every pair of a few objects and all the reference objects.

The reference is packed in strips, one object to a lane. Four objects against one strip then stay in registers
while the features go by. Differences are taken directly: the product form |x|² − 2x·u + |u|² loses small
distances, and BLAS rounds a row differently according to its neighbours.
"""

from typing import Any, NamedTuple

import numpy as np

from recognition.operators.primitives import absolute, multiply_add
from tropical.products.tiles import TILE_BYTES, TILE_ROWS
from tropical.runtime import checks, threads
from tropical.runtime.checks import Array
from tropical.runtime.compiling import chosen_by_type, compiled, inlined
from tropical.runtime.vectors import Vector, load, select, store, vector

STRIP = TILE_BYTES // 8  # objects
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
        for lane in range(STRIP):
            row = order[min(s * STRIP + lane, len(order) - 1)]
            for f in range(values.shape[1]):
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
    zeros, last = vector(strips.dtype, TILE_BYTES), len(objects) - 1
    for s in range(len(strips)):
        for i in range(0, len(objects), TILE_ROWS):
            rows = i, min(i + 1, last), min(i + 2, last), min(i + 3, last)
            _tile(measure, zeros, objects, rows, strips, s, out)


@inlined
def _tile(measure: Any, zeros: Vector, x: Array, rows: tuple[int, ...], strips: Array, s: int, out: Array) -> None:
    i0, i1, i2, i3 = np.uint64(rows[0]), np.uint64(rows[1]), np.uint64(rows[2]), np.uint64(rows[3])
    c0 = c1 = c2 = c3 = zeros
    for f in range(x.shape[1]):
        u = load(zeros, strips, (s, f, 0), STRIP)
        c0 = _add_feature(measure, c0, u - x[i0, f], f)
        c1 = _add_feature(measure, c1, u - x[i1, f], f)
        c2 = _add_feature(measure, c2, u - x[i2, f], f)
        c3 = _add_feature(measure, c3, u - x[i3, f], f)
    store(out, (i0, s * STRIP), c0, STRIP)
    store(out, (i1, s * STRIP), c1, STRIP)
    store(out, (i2, s * STRIP), c2, STRIP)
    store(out, (i3, s * STRIP), c3, STRIP)
