"""Carrying and aligning the labels of a `DataArray`. Only functions that were given one import this module."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr


def matched(
    name: str, array: xr.DataArray, dim: Hashable, other_name: str, other: xr.DataArray, other_dim: Hashable
) -> xr.DataArray:
    """`array` with `dim` in the order of `other`'s `other_dim`. Without labels on both, position decides."""
    if dim not in array.indexes or other_dim not in other.indexes:
        if array.sizes[dim] != other.sizes[other_dim]:
            raise ValueError(
                f"{name} has {array.sizes[dim]} entries along {dim!r} and {other_name} has "
                f"{other.sizes[other_dim]} along {other_dim!r}; they must have equally many"
            )
        return array
    own, wanted = array.indexes[dim], other.indexes[other_dim]
    if own.equals(wanted):
        return array
    pair = f"{name}'s {dim!r} and {other_name}'s {other_dim!r}"
    for index in own, wanted:
        if not index.is_unique:
            raise ValueError(f"{pair} cannot be matched, because the label {_show(index[index.duplicated()])} repeats")
    if len(unmatched := own.symmetric_difference(wanted, sort=False)):
        raise ValueError(f"{pair} must have the same labels, but only one has {_show(unmatched)}")
    return array.isel({dim: own.get_indexer(wanted)})


def aligned(
    name: str, array: xr.DataArray, other_name: str, other: xr.DataArray, dims: Sequence[Hashable]
) -> xr.DataArray:
    """`array` with `other`'s `dims` last, in that order, and matched by label.

    Its last dimensions of other names stand in for those that it lacks. xarray's default names tell
    nothing unless they are all there.
    """
    named = [dim for dim in dims if dim in array.dims]
    if len(named) < len(dims):
        named = [dim for dim in named if not str(dim).startswith("dim_")]
    if array.ndim < len(dims):
        return array
    others = [dim for dim in array.dims if dim not in named]
    last = [dim if dim in named else others.pop() for dim in reversed(dims)][::-1]
    array = array.transpose(*others, *last)
    for dim in named:
        array = matched(name, array, dim, other_name, other, dim)
    return array


def require_free(name: str, dims: Sequence[Hashable], *needed: str) -> None:
    """Refuse dimensions whose names the result needs for something else."""
    for dim in set(needed).intersection(dims):
        raise ValueError(f"{name} has a dimension {dim!r} in a place where the result cannot keep that name; rename it")


def _show(labels: Any) -> str:
    return ", ".join(map(repr, np.asarray(labels[:5]).tolist())) + (", …" if len(labels) > 5 else "")


def squared(a: xr.DataArray) -> xr.DataArray:
    """A square matrix or stack over (..., source, target), with its columns in the order of its rows."""
    *lead, rows, columns = a.dims
    require_free("a", lead, "source", "target")
    a = matched("a", a, columns, "a", a, rows)
    coords = {name: coord for name, coord in a.coords.variables.items() if coord.dims and set(coord.dims) <= set(lead)}
    for dim in rows, columns:
        if dim in a.indexes:
            coords |= {"source": xr.Variable("source", a[dim].values), "target": xr.Variable("target", a[dim].values)}
    return xr.DataArray(a.values, coords, (*lead, "source", "target"))
