"""Running long jobs on threads, where the results so far decide how many jobs are needed."""

import threading
from collections.abc import Callable, Generator
from typing import TypeAlias, TypeVar

from tropical.runtime import threads

Result = TypeVar("Result")
# A job yields between its compiled calls, where it can be abandoned, and returns its result.
Job: TypeAlias = Generator[None, None, Result]

_LEAST_SHARED = 200_000  # nanoseconds; a shorter job spends too much of its time holding the GIL


def run_in_turn(
    job: Callable[[int], Job[Result]],
    count: int,
    cost: float,
    workers: int | None,
    enough: Callable[[list[Result]], bool] = lambda results: False,
) -> list[Result]:
    """The results of `job(0)`, `job(1)`, …, up to the first list that is `enough` or has `count` entries.

    Threads run ahead, but `enough` sees the results in order, so the list never depends on `workers`.
    `cost` is a rough time for one job, in nanoseconds.
    """
    results: list[Result] = []
    early: dict[int, Result] = {}
    turns, lock, is_over = iter(range(count)), threading.Lock(), False

    def work(*_: int) -> None:
        nonlocal is_over
        try:
            while not is_over and (turn := next(turns, None)) is not None:
                running = job(turn)
                try:
                    while not is_over:
                        next(running)
                except StopIteration as finished:
                    with lock:
                        early[turn] = finished.value
                        while not is_over and len(results) in early:
                            results.append(early.pop(len(results)))
                            is_over = enough(results) or is_over
        except BaseException:
            is_over = True
            raise

    used = min(threads.worker_count(workers, count * cost * (cost >= _LEAST_SHARED)), count)
    try:
        threads.run_ranges(work, used, threads.LONGEST_CALL, used or 1)
    finally:
        is_over = True  # Ctrl-C can also arrive while the caller only waits
    return results
