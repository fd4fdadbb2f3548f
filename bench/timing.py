"""Checking and timing one case."""

import math
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bench.registry import Case, Contest, Context

_BURST = 0.02  # seconds of calls in one reading
_ROUNDS, _PATIENCE = 7, 3.0  # stop early once the rounds have taken this many seconds


class WrongResultError(Exception):
    """A result differs from a rival's, or depends on the number of workers."""


class Timing(NamedTuple):
    """What one case measured. `seconds` has an entry for each number of workers, NaN if the call has no threads."""

    case: Case
    seconds: list[float]
    rival: str
    rival_seconds: float
    first_call: float
    peak_bytes: int
    missing: list[str]


def time_case(case: Case, context: Context, workers: Sequence[int]) -> Timing:
    """Check the case's result, then time all its calls in turn, so that noise falls on all alike."""
    contest = case.build(context, **case.arguments)
    first_call, result = _once(lambda: contest.ours(1))
    rivals, missing = _checked_rivals(case, contest, result)
    counts = workers if contest.threaded else workers[:1]
    for count in counts[1:]:
        if not _identical(contest.ours(count), result):
            raise WrongResultError(f"{case.name}: {count} workers give another result than one")
    del result
    ours = [lambda count=count: contest.ours(count) for count in counts]
    best = _best_times([*ours, *rivals.values()], 1 if context.quick else _ROUNDS)
    rival_seconds, rival = min(zip(best[len(ours) :], rivals, strict=True), default=(math.nan, ""))
    seconds = best[: len(ours)] + [math.nan] * (len(workers) - len(ours))
    return Timing(case, seconds, rival, rival_seconds, max(first_call - best[0], 0), _peak_bytes(ours[0]), missing)


def _checked_rivals(case: Case, contest: Contest, result: Any) -> tuple[dict[str, Callable[[], Any]], list[str]]:
    rivals, missing = {}, []
    for name, rival in contest.rivals.items():
        try:
            theirs = rival()
        except ModuleNotFoundError:
            missing.append(name)
            continue
        if not contest.agree(result, theirs):
            raise WrongResultError(f"{case.name}: the result fails its check against {name}")
        rivals[name] = rival
    return rivals, missing


def _identical(a: Any, b: Any) -> bool:
    if isinstance(a, xr.Dataset | xr.DataArray):
        return a.equals(b)
    if isinstance(a, tuple | list):
        return all(map(_identical, a, b))
    return np.array_equal(a, b)


def _once(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def _best_times(calls: Sequence[Callable[[], Any]], rounds: int) -> list[float]:
    best, deadline = [_once(call)[0] for call in calls], time.perf_counter() + _PATIENCE
    for _ in range(rounds - 1 if sum(best) < _PATIENCE else 0):
        for index, call in enumerate(calls):
            repeats, start = math.ceil(_BURST / best[index]), time.perf_counter()
            for _ in range(repeats):
                call()
            best[index] = min(best[index], (time.perf_counter() - start) / repeats)
        if time.perf_counter() > deadline:
            break
    return best


def _peak_bytes(call: Callable[[], Any]) -> int:
    """The most that Python, NumPy and numba hold at once during a call, its result included."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def cold_seconds(case: Case, arguments: Sequence[str]) -> float:
    """The time spent compiling for a case's setup and first call, in a new process with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "bench", *arguments, "--only-compile", case.name]
        done = subprocess.run(command, env={**os.environ, "NUMBA_CACHE_DIR": cache}, capture_output=True, check=True)
    return float(done.stdout)


def compile_seconds(case: Case, context: Context) -> float:
    """The time that numba spends compiling for a case's first call, or for its setup if that is longer."""
    from numba.core import event

    spent = [0.0]
    with event.install_timer("numba:compile", spent.append):
        contest = case.build(context, **case.arguments)
    with event.install_timer("numba:compile", spent.append):
        contest.ours(1)
    return max(spent)
