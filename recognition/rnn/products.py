"""Ordinary matrix products for compiled code.

BLAS would start threads of its own, and round a row differently as its neighbours change. Here a
row's result depends on that row alone, so neither `workers` nor stacking changes a bit.
"""

from typing import Any, TypeAlias

import numpy as np

from tropical.runtime import checks, threads
from tropical.runtime.checks import Array
from tropical.runtime.compiling import compiled, inlined
from tropical.runtime.floats import lane_sum, multiply_add
from tropical.runtime.lanes import REGISTER_BYTES, REGISTER_COUNT
from tropical.runtime.vectors import Vector, lane_count, load, store, vector

_Four: TypeAlias = tuple[Any, Any, Any, Any]

PRODUCT_COST = 0.03  # nanoseconds for one multiplication and addition, in a stack

_STRIP_BYTES = REGISTER_BYTES * REGISTER_COUNT // 8  # four rows of this width fill half the registers
_DEPTH, _STREAMS = 48, 12  # rows of the right factor taken at once: if it is cached, and if it must be prefetched
_CACHED = 2**17  # numbers
_ROWS = 32  # of the result, which stay in the cache meanwhile
_WRITE_COST = 0.5
_LINE = 8  # numbers in a cache line


def product(a: Array, b: Array, workers: int | None) -> Array:
    """``a @ b`` in float64."""
    out, a, b = np.empty((len(a), b.shape[1])), checks.plain(a, np.float64), checks.plain(b, np.float64)
    cost = b.size * PRODUCT_COST + b.shape[1] * _WRITE_COST
    threads.run_ranges(lambda start, stop: _multiply(out[start:stop], a[start:stop], b), len(a), cost, workers)
    return out


@compiled
def _multiply(out: Array, a: Array, b: Array) -> None:
    for i in range(0, len(a), _ROWS):
        rows = out[i : i + _ROWS]
        rows.fill(0.0)
        add_product(rows, a[i : i + _ROWS], b)


@inlined
def add_product(out: Array, a: Array, b: Array) -> None:
    """``out += a @ b``, on the rows that `a` has and the columns that `b` has."""
    like = vector(out.dtype, _STRIP_BYTES)
    in_fours, depth = len(a) - len(a) % 4, _DEPTH if b.size <= _CACHED else _STREAMS
    for top in range(0, len(b), depth):
        bottom = min(top + depth, len(b))
        for j in range(0, b.shape[1], lane_count(like)):
            count = b.shape[1] - j
            for i in range(0, in_fours, 4):
                first, second = load(like, out, (i, j), count), load(like, out, (i + 1, j), count)
                third, fourth = load(like, out, (i + 2, j), count), load(like, out, (i + 3, j), count)
                for k in range(np.uint64(top), np.uint64(bottom)):  # unsigned, so no test for a negative index
                    strip = load(like, b, (k, j), count)
                    first, second = multiply_add(a[i, k], strip, first), multiply_add(a[i + 1, k], strip, second)
                    third, fourth = multiply_add(a[i + 2, k], strip, third), multiply_add(a[i + 3, k], strip, fourth)
                store(out, (i, j), first, count)
                store(out, (i + 1, j), second, count)
                store(out, (i + 2, j), third, count)
                store(out, (i + 3, j), fourth, count)
            for i in range(in_fours, len(a)):
                total = load(like, out, (i, j), count)
                for k in range(np.uint64(top), np.uint64(bottom)):
                    total = multiply_add(a[i, k], load(like, b, (k, j), count), total)
                store(out, (i, j), total, count)


@inlined
def add_dots(out: Array, a: Array, b: Array) -> None:
    """``out += a @ b.T``, on the columns that `b` has. Two rows meet four, and at an edge the last repeats."""
    like, last = vector(out.dtype, REGISTER_BYTES), len(b) - 1
    for j in range(0, len(b), 4):
        rows = b[j], b[min(j + 1, last)], b[min(j + 2, last)], b[min(j + 3, last)]
        for i in range(0, len(a), 2):
            upper = lower = (like, like, like, like)
            for k in range(0, b.shape[1], lane_count(like)):
                count = b.shape[1] - k
                four = _load_four(like, rows, k, count)
                upper = _add_four(load(like, a, (i, k), count), four, upper)
                lower = _add_four(load(like, a, (min(i + 1, len(a) - 1), k), count), four, lower)
            _add_sums(out[i, j : last + 1], upper)
            if i + 1 < len(a):
                _add_sums(out[i + 1, j : last + 1], lower)


@inlined
def _load_four(like: Vector, rows: _Four, k: int, count: int) -> _Four:
    a, b, c, d = rows
    return load(like, a, k, count), load(like, b, k, count), load(like, c, k, count), load(like, d, k, count)


@inlined
def _add_four(x: Vector, four: _Four, totals: _Four) -> _Four:
    (a, b, c, d), (e, f, g, h) = four, totals
    return multiply_add(x, a, e), multiply_add(x, b, f), multiply_add(x, c, g), multiply_add(x, d, h)


@inlined
def _add_sums(out: Array, totals: _Four) -> None:
    sums = lane_sum(totals[0]), lane_sum(totals[1]), lane_sum(totals[2]), lane_sum(totals[3])
    for k in range(4):
        if k < len(out):
            out[k] += sums[k]


@compiled
def aligned(rows: int, columns: int) -> Array:
    """An uninitialised matrix that starts on a cache line. A vector that straddles two takes twice as long to load."""
    spare = np.empty(rows * columns + _LINE)
    start = -np.int64(spare.ctypes.data) // 8 % _LINE
    return spare[start : start + rows * columns].reshape(rows, columns)


@inlined
def copy(out: Array, source: Array) -> None:
    """``out[:] = source`` for rows, without the seconds that numba takes to compile a slice assignment."""
    for k in range(len(source)):
        out[k] = source[k]
