"""Carrying and aligning the labels of a `DataArray`. Only functions that were given one import this module."""

from collections.abc import Hashable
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


def _show(labels: Any) -> str:
    return ", ".join(map(repr, np.asarray(labels[:5]).tolist())) + (", …" if len(labels) > 5 else "")
