"""How often Hopfield matching is right, beside its peers."""

import time
import tracemalloc
from collections.abc import Iterator

import numpy as np

from bench import matching
from bench.matching import PEERS, Task
from bench.registry import Context, Figure, measure
from recognition import hopfield


def beside_peers(context: Context, name: str, tasks: list[Task], lead: float) -> Iterator[Figure]:
    """The peers' mean accuracies, and ours, which should exceed the best by `lead`."""
    theirs = {
        solver: float(np.mean([task.accuracy(matching.by_pygmtools(task, solver)) for task in tasks]))
        for solver in PEERS
    }
    yield Figure(f"{name}: accuracy", accuracy(context, tasks), least=round(max(theirs.values()) + lead, 5))
    yield from (Figure(f"{name}: accuracy of pygmtools {solver.upper()}", each) for solver, each in theirs.items())


def accuracy(context: Context, tasks: list[Task]) -> float:
    """The mean accuracy of `match`."""
    results = [hopfield.match(task.comparison(), rng=context.rng) for task in tasks]
    return float(np.mean([task.accuracy(each["assignment"]) for task, each in zip(tasks, results, strict=True)]))


def planted_tasks(context: Context, rows: int, columns: int, jitter: float, count: int) -> list[Task]:
    """Tasks with the jitter as their tolerance. Only a quick run makes them smaller."""
    size = (12, 20) if context.quick else (rows, columns)
    return [
        matching.by_distance(*matching.planted(context, *size, jitter), jitter) for _ in range(context.count(count))
    ]


@measure("hopfield house")
def house(context: Context) -> Iterator[Figure]:
    by_gap = [
        accuracy(context, list(matching.house_tasks(context, 30, gap, context.count(111)))) for gap in range(1, 111)
    ]
    yield Figure("house, 30 in 30: accuracy at the worst frame gap", min(by_gap), least=0.99)
    tasks = [task for gap in range(10, 101, 10) for task in matching.house_tasks(context, 20, gap, context.count(20))]
    yield from beside_peers(context, "house, 20 in 30, gaps 10 to 100", tasks, 0)


@measure("hopfield points")
def points(context: Context) -> Iterator[Figure]:
    for rows, columns, jitter in (50, 100, 0.01), (30, 300, 0.005):
        tasks = planted_tasks(context, rows, columns, jitter, 10)
        yield from beside_peers(context, f"{rows} in {columns}, jitter {jitter}", tasks, -0.01)
    tasks = planted_tasks(context, 100, 1000, 0.002, 10)
    yield Figure("100 in 1,000, jitter 0.002: accuracy", accuracy(context, tasks), least=0.95)
    tracemalloc.start()
    accuracy(context, tasks[:1])
    yield Figure("100 in 1,000, jitter 0.002: peak MB", tracemalloc.get_traced_memory()[1] / 1e6, most=1000)
    tracemalloc.stop()


@measure("hopfield anneal")
def annealing(context: Context) -> Iterator[Figure]:
    for rows, columns, count, least in (20, 40, 200, 0.95), (50, 100, 20, 0.9):
        tasks = planted_tasks(context, rows, columns, 0.01, count)
        right = [task.accuracy(hopfield.anneal(task.comparison(), rng=context.rng)["assignment"]) for task in tasks]
        yield Figure(f"anneal, {rows} in {columns}, jitter 0.01: accuracy", float(np.mean(right)), least)


@measure("hopfield copies")
def copies(context: Context) -> Iterator[Figure]:
    counts = []
    for _ in range(context.count(50)):
        task, truth = matching.copies_in_clutter(context, 15, 100, 0.005)
        assignments = hopfield.match_all(task.comparison(), rng=context.rng)["assignment"].values
        found, used = matching.copies_found(assignments, truth), assignments[assignments >= 0]
        counts.append((found, len(assignments) - found, 100 * np.isin(used, truth, invert=True).mean()))
    found, false, strays = np.mean(counts, axis=0)
    yield Figure("3 copies of 15 points in 100 of clutter: copies found", found, least=3)
    yield Figure("3 copies of 15 points in 100 of clutter: false copies", false, most=0)
    yield Figure("3 copies of 15 points in 100 of clutter: % of matched points that are clutter", strays)


@measure("hopfield p_value")
def significance(context: Context) -> Iterator[Figure]:
    for name, replaced, count in ("with 30% of its points missing", 6, 40), ("absent", 20, 100):
        accepted = []
        for _ in range(context.count(count)):
            model, scene, _ = matching.planted(context, 20, 60, 0.01)
            model[:replaced] = context.rng.random((replaced, 2))
            accepted.append(hopfield.p_value(model, scene, tolerance=0.01, rng=context.rng) <= 0.05)
        yield Figure(f"p_value, 20 in 60, object {name}: % accepted at 0.05", 100 * float(np.mean(accepted)))


@measure("hopfield locate")
def location(context: Context) -> Iterator[Figure]:
    images = list(matching.photographs(512).values())
    trials = []
    for trial in range(context.count(10 * len(images))):
        view = matching.view_of(context, images[trial % len(images)])
        unrelated = images[(trial + context.rng.integers(1, len(images))) % len(images)]
        right, wrong = (hopfield.locate(view.template, each, rng=context.rng) for each in (view.image, unrelated))
        trials.append((view, view.error(right["transform"]) <= 3, bool(wrong["found"]), int(wrong["inliers"])))
    views, hits, false, inliers = zip(*trials, strict=True)
    yield Figure("locate, turned and scaled by 0.75 to 1.3: % within 3 pixels", 100 * float(np.mean(hits)), least=90)
    yield Figure("locate in an unrelated image: times found", sum(false), most=0)
    yield Figure("locate in an unrelated image: most inliers", max(inliers))
    by_sift = [view.error(matching.by_sift(view.template, view.image)) <= 3 for view in views]
    yield Figure("OpenCV SIFT, the same templates: % within 3 pixels", 100 * float(np.mean(by_sift)))


@measure("hopfield QAPLIB")
def qaplib(context: Context) -> Iterator[Figure]:
    hopfield.quadratic_assignment(np.eye(3), np.eye(3))  # compiles
    runs = []
    for name in matching.QAPLIB:
        a, b, best = matching.qaplib(context, name)
        for seed in context.rng.integers(2**32, size=context.count(5)):
            start = time.perf_counter()
            ours, middle = int(hopfield.quadratic_assignment(a, b, rng=seed, workers=1)["cost"]), time.perf_counter()
            theirs = matching.by_faq(a, b, seed)
            runs.append(
                (100 * (ours / best - 1), 100 * (theirs / best - 1), middle - start, time.perf_counter() - middle)
            )
    gap, their_gap, seconds, their_seconds = np.mean(runs, axis=0)
    yield Figure("QAPLIB: mean gap in %", gap, most=round(their_gap / 2, 3))
    yield Figure("QAPLIB: mean gap in % of scipy's FAQ with 30 starts", their_gap)
    yield Figure("QAPLIB: our time over FAQ's", seconds / their_seconds, most=1)
