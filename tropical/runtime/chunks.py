"""Keeping Dask arrays lazy. Dask itself is imported only once a user has passed one in."""

import sys
from typing import Any

import numpy as np

from tropical.runtime import checks, threads


def chunked_data(name: str, value: Any) -> Any:
    """The Dask array that `value` is or holds, or None."""
    if type(value) is np.ndarray or "dask.array" not in sys.modules:
        return None
    data = value.data if checks.is_labeled(value) else value
    if not isinstance(data, sys.modules["dask.array"].Array):
        return None
    checks.real_array(name, np.empty(0, data.dtype))
    if np.isnan(data.shape).any():
        raise ValueError(f"{name} has chunks of unknown size; call its compute_chunk_sizes() first")
    return data


def task_workers(workers: int | None) -> int:
    """The threads for one task: one by default, since Dask already runs a task on each core."""
    threads.worker_count(workers, 0)
    return workers or 1


def whole_items(data: Any, ndim: int) -> Any:
    """`data` with no cut through its last `ndim` axes."""
    leading = data.ndim - ndim
    if all(count == 1 for count in data.numblocks[leading:]):
        return data
    return data.rechunk(("auto",) * leading + (-1,) * ndim)
