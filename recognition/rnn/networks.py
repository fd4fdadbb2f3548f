"""A network's four arrays: checking them, and aligning and returning their labels."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from recognition.memories import Samples, samples_of
from tropical.labels import matched
from tropical.runtime import checks
from tropical.runtime.checks import Array
from tropical.runtime.compiling import compiled
from tropical.runtime.floats import lane_sum
from tropical.runtime.lanes import REGISTER_BYTES
from tropical.runtime.vectors import bits, lane_count, lesser, load, vector

STATE_DIMS = ("neuron", "signal_class")
EXCITATORY_DIMS = ("source", "source_class", "target", "target_class")
INHIBITORY_DIMS = EXCITATORY_DIMS[:3]

_FASTEST = 1e150  # sums and products of such rates stay finite
_RATES = f"a rate must be a number from 0 to {_FASTEST:g}"
_ROW_BYTES = 2 * REGISTER_BYTES


class Network(NamedTuple):
    """A network as compiled code sees it, with the N = nC pairs of a neuron and a class along one axis."""

    excitatory: Array  # (N, N)
    inhibitory: Array  # (N, n), or (N, 0) if there is no inhibition
    firing: Array  # (N,)
    negative_arrivals: Array  # (n,)


class Labels:
    """The labels of the neurons and of the classes. The first argument that has them sets their order."""

    def __init__(self) -> None:
        self._owners: dict[str, tuple[str, xr.DataArray, Hashable]] = {}

    def align(self, name: str, value: Any, dims: tuple[str, ...]) -> Any:
        """`value` with its last axes in the order of `dims`, if it has those names, and matched by label."""
        if self._owners and isinstance(value, pd.Series | pd.DataFrame):
            value = xr.DataArray(value)
        if not checks.is_labeled(value) or value.ndim < len(dims):
            return value
        if set(dims) <= set(value.dims):
            value = value.transpose(..., *dims)
        for own, dim in zip(value.dims[-len(dims) :], dims, strict=True):
            if own in value.indexes:
                role = STATE_DIMS[dim.endswith("_class")]
                value = matched(name, value, own, *self._owners.setdefault(role, (name, value, own)))
        return value

    def coords(self, dims: tuple[str, ...] = STATE_DIMS) -> Mapping[str, Array]:
        """The labels along those of `dims` that have any."""
        owners = {dim: self._owners.get(STATE_DIMS[dim.endswith("_class")]) for dim in dims}
        return {dim: owner[1][owner[2]].values for dim, owner in owners.items() if owner}


class Problem(NamedTuple):
    """A checked network, its (sample, N) arrivals, and what is needed to label results."""

    network: Network
    arrivals: Array
    shape: tuple[int, int]
    samples: Samples
    labels: Labels

    def states(self, flat: Array) -> Array:
        """(sample, N) values as (sample, neuron, class)."""
        return flat.reshape(len(flat), *self.shape)


def with_shared(
    samples: Samples, variables: Mapping[str, Any], shared: Mapping[str, Any], coords: Any = None, **attrs: float
) -> xr.Dataset:
    """Label results of which the `shared` ones have no sample dimension. Passing them as coordinates saves a merge."""
    return samples.dataset(variables, {**shared, **(coords or {})}, **attrs).reset_coords(list(shared))


def as_problem(excitatory: Any, inhibitory: Any, arrivals: Any, negative_arrivals: Any, leak: Any) -> Problem:
    """Check the arguments that every function of a network takes."""
    labels = Labels()
    plus = checks.real_array("excitatory", labels.align("excitatory", excitatory, EXCITATORY_DIMS))
    if plus.ndim != 4 or plus.shape[:2] != plus.shape[2:] or not plus.size:
        raise ValueError(f"excitatory has shape {plus.shape}; it must be (n, C, n, C), for n ≥ 1 neurons and C classes")
    n, classes = shape = plus.shape[:2]
    minus = checks.real_array("inhibitory", labels.align("inhibitory", inhibitory, INHIBITORY_DIMS))
    if minus.shape != (n, classes, n):
        raise ValueError(f"inhibitory has shape {minus.shape}; beside excitatory it must be {(n, classes, n)}")
    checks.fits_in_memory(f"excitatory, of shape {plus.shape},", 8 * (plus.size + minus.size))
    inputs, samples = as_states("arrivals", labels.align("arrivals", arrivals, STATE_DIMS), shape)
    checks.fits_in_memory(f"the states for {len(inputs):,} inputs", 4 * 8 * inputs.size, "pass fewer arrivals at once")
    _check_rates("arrivals", inputs[0] if samples.single else inputs)
    negative = _filled("negative_arrivals", labels.align("negative_arrivals", negative_arrivals, ("neuron",)), (n,))
    network = new_network(plus, minus, negative, _filled("leak", labels.align("leak", leak, STATE_DIMS), shape))
    return Problem(network, checks.plain(inputs, np.float64).reshape(-1, n * classes), shape, samples, labels)


def as_states(name: str, value: Any, shape: tuple[int, ...]) -> tuple[Array, Samples]:
    """`value`, which has an entry for each neuron and class or is a stack of such, as a stack."""
    array = checks.real_array(name, value)
    single = array.shape == shape
    if not single and array.shape[1:] != shape:
        raise ValueError(f"{name} has shape {array.shape}; it must be (n, C) = {shape}, or a stack of such")
    return array[None] if single else array, samples_of(value, single)


def new_network(excitatory: Array, inhibitory: Array | None, negative_arrivals: Any, leak: Any = 0.0) -> Network:
    """The network of these (n, C, n, C) and (n, C, n) weights, whose signs are checked. It shares their memory."""
    n, classes = excitatory.shape[:2]
    firing = np.full((n, classes), leak, np.float64).ravel()
    given = {"excitatory": excitatory, "inhibitory": np.empty((n, classes, 0)) if inhibitory is None else inhibitory}
    plus, minus = (checks.plain(each, np.float64).reshape(len(firing), -1) for each in given.values())
    for name, flat in zip(given, (plus, minus), strict=True):
        if not _add_row_sums(flat, firing):
            _check_rates(name, given[name])
    return Network(plus, minus, firing, np.full(n, negative_arrivals, np.float64))


def _filled(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    array = checks.real_array(name, value)
    if array.shape not in (shape, ()):
        raise ValueError(f"{name} has shape {array.shape}; it must be one number, or have the shape {shape}")
    _check_rates(name, array)
    return array


def _check_rates(name: str, rates: Array) -> None:
    if not rates.ndim:
        checks.number(name, float(rates), least=0, most=_FASTEST)
    elif rates.size and not (rates.min() >= 0 and float(rates.max()) <= _FASTEST):
        checks.refuse_where(name, rates, ~((rates >= 0) & (rates <= np.float64(_FASTEST))), _RATES)


@compiled
def _add_row_sums(weights: Array, out: Array) -> bool:
    """Add each row's sum to `out`, and say whether all entries are surely rates."""
    like = vector(weights.dtype, _ROW_BYTES)
    least, bounded = like, True
    for a in range(len(weights)):
        total = like
        for b in range(0, weights.shape[1], lane_count(like)):
            entries = load(like, weights, (a, b), weights.shape[1] - b)
            total, least = total + entries, lesser(entries, least)
        out[a] += lane_sum(total)
        bounded &= out[a] <= _FASTEST  # false for NaN too
    return bounded and not bits(least < 0)
