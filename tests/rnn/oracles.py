"""The network and its memories in plain NumPy, dense and slow. Nothing here comes from the library."""

import itertools

import numpy as np


def random_network(rng, n, classes, density=1.0):
    """A stable network: the negative arrivals alone outweigh the positive ones."""
    plus, minus = (
        rng.random(shape) * (rng.random(shape) < density) for shape in [(n, classes, n, classes), (n, classes, n)]
    )
    return plus / (n * classes), minus / n, rng.random((n, classes)) / (2 * classes), 1 + rng.random(n)


def equation_1(q, plus, minus, arrivals, negative, leak=0):
    """The right-hand side, clipped at 1."""
    firing = plus.sum(axis=(2, 3)) + minus.sum(axis=2) + leak
    top = arrivals + np.einsum("...ic,icjd->...jd", q, plus)
    bottom = firing + (negative + np.einsum("...ic,icj->...j", q, minus))[..., None]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(top > 0, np.minimum(top / bottom, 1), 0)


def steady_state(plus, minus, arrivals, negative, leak=0):
    q = np.zeros(np.shape(arrivals))
    for _ in range(20_000):
        q, last = equation_1(q, plus, minus, arrivals, negative, leak), q
        if np.abs(q - last).max() < 1e-15:
            break
    return q


def markov_law(plus, minus, arrivals, negative, leak, most):
    """States with at most `most` signals in all, and their probabilities from the chain's balance equations."""
    n, classes = arrivals.shape
    states = [k for k in itertools.product(range(most + 1), repeat=n * classes) if sum(k) <= most]
    place, unit = {k: s for s, k in enumerate(states)}, np.eye(n * classes, dtype=int).reshape(n, classes, n, classes)
    rates = np.zeros((len(states), len(states)))

    def moves(k):
        for i, c in np.ndindex(n, classes):
            yield k + unit[i, c], arrivals[i, c]
            if k[i, c]:
                share, rest = k[i, c] / k[i].sum(), k - unit[i, c]
                yield rest, share * (leak + negative[i] + minus[i, c, rest.sum(axis=1) == 0].sum())
                for j, d in np.ndindex(n, classes):
                    yield rest + unit[j, d], share * plus[i, c, j, d]
                    if rest[j, d]:
                        yield rest - unit[j, d], share * minus[i, c, j] * rest[j, d] / rest[j].sum()

    for s, k in enumerate(states):
        for after, rate in moves(np.reshape(k, (n, classes))):
            rates[s, place.get(tuple(after.ravel()), s)] += rate
    balance = (rates - np.diag(rates.sum(axis=1))).T
    balance[0] = 1
    return np.reshape(states, (-1, n, classes)), np.linalg.solve(balance, np.eye(len(states))[0])


def one_hot(images, levels):
    """(..., y, x, channel) floats as (..., pixel, channel·level)."""
    hot = np.rint(images * (levels - 1))[..., None] == np.arange(levels)
    return hot.reshape(*images.shape[:-3], -1, images.shape[-1] * levels).astype(float)


def projection_weights(patterns, levels=3):
    m, n, classes = one_hot(patterns, levels).shape
    a = one_hot(patterns, levels).reshape(m, -1) - 1 / levels
    g = a @ a.T
    p = a.T @ np.linalg.solve(g + 0.01 * np.trace(g) / m * np.eye(m), a)
    w = (p + p.diagonal().max()) * (1 - np.kron(np.eye(n), np.ones((classes, classes))))
    return (w / w.sum(axis=1, keepdims=True)).reshape(n, classes, n, classes)


def recall(plus, image, levels=3):
    """The recalled image and the rounds taken. Of levels that tie, the lowest wins."""
    rounds, last = 0, None
    while rounds < 10 and not np.array_equal(image, last):
        q = steady_state(plus, np.zeros(plus.shape[:3]), 0.2 * one_hot(image, levels), 1)
        h = np.einsum("ic,icjd->jd", q, plus).reshape(*image.shape, levels)
        best = (h >= h.max(axis=-1, keepdims=True) - 1e-13).argmax(axis=-1)
        image, last, rounds = best / (levels - 1), image, rounds + 1
    return image, rounds


def progressive_retrieval(plus, minus, rate, image, t=0.8):
    """Section 3.2: the output and how it was reached, or None if it is rejected."""

    def solve(x):
        return steady_state(plus, minus, rate * (x.reshape(plus.shape[:2]) > 0), 0).reshape(x.shape)

    def f_z(q):
        return np.select([q <= 1 - t, (t / 2 <= q) & (q <= 1 - t / 2), q >= t], [0, 0.5, 1], np.nan)

    q = solve(image)
    uncertain, kept = np.isnan(f_z(q)), []
    if not uncertain.any():
        return f_z(q), "certain"
    for beta in [*np.sort(q[uncertain]), 1]:
        x = np.where(uncertain, 0.5 * (q > 0.5) + 0.5 * (q >= beta), f_z(q))
        if np.array_equal(f_z(second := solve(x)), x):
            kept.append((((second - x) ** 2).sum() / 2, x))
    return (min(kept, key=lambda each: each[0])[1], "threshold") if kept else (None, "rejected")
