"""The paper's equations in plain NumPy, on the whole tensor. A quantity is a dict of the arguments of `compare`."""

import itertools

import numpy as np


def measured(difference, shape="linear", low=0, high=1, period=None, **_):
    d = abs(difference)
    if period is not None:
        d = np.minimum(d % period, period - d % period)
    if shape == "sign":
        return np.where(d < high, 1.0, -1.0)
    if shape == "linear":
        return np.where(d <= low, 1, np.where(d >= high, -1, (2 * d - (low + high)) / (low - high)))
    return -np.tanh(2 / (high - low) * (d - (low + high) / 2))


def terms(quantities, combine="sum"):
    """C¹ over (i, k), S over (i, k, j, l), W, and where i ≠ j and k ≠ l."""
    rows, columns = len(quantities[0]["model"]), len(quantities[0]["scene"])
    whole = sum(each.get("weight", 1) * (3 - each["model"].ndim) for each in quantities)
    unary, weights, planes = np.zeros((rows, columns)), [], []
    for each in quantities:
        a, b, weight = each["model"], each["scene"], each.get("weight", 1) / whole
        if a.ndim == 1:
            unary += weight * measured(a[:, None] - b, **each)
        elif weight:
            weights.append(weight)
            planes.append((measured(a[:, None, :, None] - b[None, :, None, :], **each) + 1) / 2)
    apart = ~np.eye(rows, dtype=bool)[:, None, :, None] & ~np.eye(columns, dtype=bool)[None, :, None, :]
    if not planes:
        return unary, np.zeros(apart.shape), 0, apart
    s = np.prod(planes, axis=0) if combine == "product" else np.average(planes, axis=0, weights=weights)
    return unary, (s + s.transpose(2, 3, 0, 1)) / 2, sum(weights), apart


def compatibility(quantities, combine="sum"):
    unary, s, weight, apart = terms(quantities, combine)
    return unary[:, :, None, None] + unary + weight * (2 * s - 1) * apart


def energy(quantities, v, coefficients=None, combine="sum"):
    a, b, c, d, e = coefficients or (1 / max(len(v), 1), 0.5, 1, 0, 1)
    return (
        -a * np.einsum("ikjl,ik,jl", compatibility(quantities, combine), v, v)
        + b * ((1 - v.sum(axis=1)) ** 2).sum()
        + c * np.einsum("ik,il,kl", v, v, 1 - np.eye(v.shape[1]))
        + d * ((1 - v.sum(axis=0)) ** 2).sum()
        + e * np.einsum("ik,jk,ij", v, v, 1 - np.eye(len(v)))
    )


def gradient(quantities, v, coefficients):
    (a, b, c, d, e), rows, columns = coefficients, v.sum(axis=1, keepdims=True), v.sum(axis=0)
    support = np.einsum("ikjl,jl", compatibility(quantities), v)
    return 2 * (-a * support - b * (1 - rows) + c * (rows - v) - d * (1 - columns) + e * (columns - v))


def as_state(assignment, columns):
    return (np.asarray(assignment)[:, None] == np.arange(columns)).astype(float)


def scores(quantities, assignments, partial, combine="sum"):
    """F of each assignment in a stack."""
    unary, s, weight, apart = terms(quantities, combine)
    v = np.array([as_state(each, unary.shape[1]) for each in assignments])
    gains = len(unary) * unary / (2 * weight) if weight else unary
    pairs = (s - 0.5 * partial) * apart * (weight > 0)
    return np.einsum("nik,ik->n", v, gains) + np.einsum("nik,nik->n", np.tensordot(v, pairs), v) / 2


def assignments(rows, columns, partial):
    """Every valid state."""
    if not partial:
        return list(itertools.permutations(range(columns), rows))
    every = itertools.product(range(-1, columns), repeat=rows)
    return [each for each in every if len(set(each) - {-1}) == rows - each.count(-1)]


def neighbours(assignment, columns, partial):
    """The states one add, move or swap away, and if `partial` also one steal or drop."""
    for row, column in itertools.product(range(len(assignment)), range(-partial, columns)):
        for given in {assignment[row], -1} if partial else {assignment[row]}:
            other = np.where((assignment == column) & (column >= 0), given, assignment)
            other[row] = column
            yield other


def assignment_cost(a, b, linear, p):
    return sum(a[i, j] * b[p[i], p[j]] for i in range(len(a)) for j in range(len(a))) + linear[range(len(a)), p].sum()


def distances(points):
    return np.linalg.norm(points[:, None] - points, axis=-1)


def moved(points, rng):
    """The points after a random rotation or reflection, and a translation."""
    turn, _ = np.linalg.qr(rng.normal(size=(points.shape[1],) * 2))
    return points @ turn + rng.normal(size=points.shape[1])


def planted(seed, rows, columns, jitter=0.0, axes=2):
    """A model that is a moved part of a uniform scene, the scene, and the true assignment."""
    rng = np.random.default_rng(seed)
    scene, truth = rng.random((columns, axes)), rng.permutation(columns)[:rows]
    return moved(scene[truth], rng) + rng.normal(0, jitter, (rows, axes)), scene, truth


def by_distance(model, scene, tolerance):
    return {"model": distances(model), "scene": distances(scene), "low": tolerance, "high": 4 * tolerance}
