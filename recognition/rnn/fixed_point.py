"""Fixed-point iteration, and equation 1 solved by it.

Each step x ← g(x) is followed by a secant extrapolation (Anderson's method of depth 1). Rates are
non-negative, so one slow mode usually dominates the error, and the extrapolation removes it.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from recognition.rnn.networks import Network
from recognition.rnn.products import PRODUCT_COST, add_product, aligned, copy
from tropical.runtime import checks, threads
from tropical.runtime.checks import Array
from tropical.runtime.compiling import compiled, inlined
from tropical.runtime.floats import lane_sum, multiply_add
from tropical.runtime.lanes import REGISTER_BYTES
from tropical.runtime.vectors import bits, greater, lane, lane_count, lesser, load, store, vector

TOLERANCE = 1e-12
MAX_ITERATIONS = 10_000
GROUP = 32  # inputs that share each read of the weights
USUAL_STEPS = 12

_STEPS_IN_A_CALL = 24
_SETBACKS = 12  # after this many, extrapolation is given up
_READ_COST = 0.15  # nanoseconds to stream one weight, however few inputs share it
_ENTRY_COST = 2.0  # nanoseconds for the rest of a step, for each neuron and class


class Limits(NamedTuple):
    """When an iteration stops."""

    tolerance: float = TOLERANCE
    max_iterations: int = MAX_ITERATIONS


class Iterates(NamedTuple):
    """Where each input's iteration stands, so that it can pause between compiled calls."""

    x: Array
    last_image: Array
    last_residual: Array
    setbacks: Array
    iterations: Array
    converged: Array


def as_limits(tolerance: Any, max_iterations: Any) -> Limits:
    """Check the limits."""
    return Limits(
        checks.positive("tolerance", tolerance), checks.integer("max_iterations", max_iterations, least=1, most=2**62)
    )


def solve(network: Network, arrivals: Array, limits: Limits, workers: int | None, q: Array | None = None) -> Iterates:
    """Solve equation 1 for each row of `arrivals`, from an idle network or from a guess `q`, which is overwritten."""
    x = np.zeros(arrivals.shape) if q is None else q
    return iterate(_advance, network, checks.plain(arrivals, np.float64), x, limits, workers)


def iterate(
    advance: Callable[..., int], network: Network, given: Any, x: Array, limits: Limits, workers: int | None
) -> Iterates:
    """Move the rows of `x` by calling `advance` on groups of them, a few steps at a time, until none is left."""
    count, past = len(x), np.zeros((2, *x.shape))
    state = Iterates(x, past[0], past[1], np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count, bool))
    busy = threads.worker_count(workers, USUAL_STEPS * step_cost(network, count))
    group = max(min(-(-count // busy), GROUP), 1)
    cost = step_cost(network, group)
    steps = int(min(max(threads.LONGEST_CALL // cost, 1), _STEPS_IN_A_CALL))

    def task(start: int, stop: int) -> int:
        return advance(network, given, state, start * group, min(stop * group, count), steps, limits)

    while sum(threads.run_ranges(task, -(-count // group), min(steps, USUAL_STEPS) * cost, busy)):
        pass
    return state


def step_cost(network: Network, count: int) -> float:
    """Nanoseconds for one step of `count` inputs."""
    weights = network.excitatory.size + network.inhibitory.size
    return weights * max(count * PRODUCT_COST, _READ_COST) + count * len(network.firing) * _ENTRY_COST


def warn_unless_converged(what: str, converged: Array, limits: Limits) -> None:
    """Warn the caller of a public function."""
    if not converged.all():
        warnings.warn(
            f"{what} did not converge in {limits.max_iterations} iterations for {(~converged).sum()} of "
            f"{len(converged)} inputs; raise max_iterations or tolerance",
            stacklevel=3,
        )


@inlined
def gather(state: Iterates, start: int, stop: int, limits: Limits, rows: Array, x: Array) -> int:
    """List the unfinished inputs of a group in `rows`, copy their iterates to `x`, and count them."""
    count = 0
    for s in range(start, min(start + GROUP, stop)):
        if not state.converged[s] and state.iterations[s] < limits.max_iterations:
            rows[count] = s
            copy(x[count], state.x[s])
            count += 1
    return count


@inlined
def move(state: Iterates, s: int, image: Array, low: float, high: float, tolerance: float) -> None:
    """Move input `s` on, given the image g(x) of its iterate. The new iterate lies from `low` to `high`.

    With the residual f = g(x) − x, and Δ the change since the last step, it is g − Δg·⟨f, Δf⟩/⟨Δf, Δf⟩.
    """
    like = vector(image.dtype, REGISTER_BYTES)
    size = len(image)
    largest = worst = along = square = like
    for a in range(0, size, lane_count(like)):
        g = load(like, image, a, size - a)
        f = g - load(like, state.x, (s, a), size - a)
        change = f - load(like, state.last_residual, (s, a), size - a)
        store(state.last_residual, (s, a), f, size - a)
        largest, worst = greater(greater(g, 0 - g), largest), greater(greater(f, 0 - f), worst)
        along, square = multiply_add(f, change, along), multiply_add(change, change, square)
    scale = 0.0
    for k in range(lane_count(like)):
        scale = max(scale, lane(largest, k))
    state.converged[s] = not bits(worst > tolerance * scale)
    state.iterations[s] += 1

    weight = lane_sum(along) / lane_sum(square)
    if state.converged[s] or state.iterations[s] == 1 or not np.isfinite(weight):
        weight = 0.0
    elif weight > 0.5:  # which says that the residual grew
        state.setbacks[s] += 1
        weight = 0.0 if weight > 1 else weight
    if state.setbacks[s] > _SETBACKS:
        weight = min(max(weight, 0.0), 0.5)  # a mean of two images, which only damps oscillation
    for a in range(0, size, lane_count(like)):
        g = load(like, image, a, size - a)
        x = g - weight * (g - load(like, state.last_image, (s, a), size - a))
        store(state.x, (s, a), lesser(greater(x, low), high), size - a)
        store(state.last_image, (s, a), g, size - a)


@compiled
def _advance(
    network: Network, arrivals: Array, state: Iterates, start: int, stop: int, steps: int, limits: Limits
) -> int:
    """Take up to `steps` steps of q ← min(1, (Λ + qW⁺) / (r + λ + qW⁻)), and count the unfinished inputs."""
    size, n, group = len(network.firing), len(network.negative_arrivals), min(stop - start, GROUP)
    rows, q, classes = np.empty(group, np.int64), aligned(group, size), size // n
    plus, minus, outflow = aligned(group, size), aligned(group, n), np.empty(size)
    unfinished = 0
    for first in range(start, stop, GROUP):
        count = gather(state, first, stop, limits, rows, q)
        for _ in range(steps):
            if not count:
                break
            for k in range(count):
                copy(plus[k], arrivals[rows[k]])
                copy(minus[k], network.negative_arrivals)
            add_product(plus, q[:count], network.excitatory)
            add_product(minus, q[:count], network.inhibitory)
            for k in range(count):
                _divide(plus[k], minus[k], network.firing, classes, outflow)
                move(state, rows[k], plus[k], 0.0, 1.0, limits.tolerance)
            count = gather(state, first, stop, limits, rows, q)
        unfinished += count
    return unfinished


@inlined
def _divide(plus: Array, minus: Array, firing: Array, classes: int, outflow: Array) -> None:
    """Turn the positive flow `plus` into q. A class that nothing reaches is 0, even if nothing drains it."""
    for c in range(classes):
        for j in range(len(minus)):
            outflow[np.uint64(j * classes + c)] = minus[j]
    for a in range(len(plus)):
        plus[a] = min(plus[a] / (firing[a] + outflow[a]), 1.0) if plus[a] > 0 else 0.0
