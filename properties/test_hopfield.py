import numpy as np
from hypothesis import find, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from recognition import hopfield
from recognition.hopfield import descent, search
from recognition.hopfield.comparisons import read_problem
from tests.hopfield import oracles

seeds = st.integers(0, 2**32)
combinations = st.sampled_from(["sum", "product"])
coefficients = st.tuples(*[st.sampled_from([0, 0.3, 1, 2])] * 5)


@st.composite
def quantities(draw, most_rows=4, most_columns=5, *, least=0, wide=False, binary=False):
    """The arguments of up to three comparisons. Values in eighths make ties, and reach each measure's limits."""
    rng, rows = np.random.default_rng(draw(seeds)), draw(st.integers(least, most_rows))
    sizes, drawn = (rows, draw(st.integers(rows if wide else least, most_columns))), []
    for n in range(draw(st.integers(1, 3))):
        kind = draw(st.sampled_from(["symmetric", "asymmetric"] + ["unary"] * (n > 0 or not binary)))
        values = [rng.integers(-8, 9, (size,) * (1 if kind == "unary" else 2)) / 8 for size in sizes]
        model, scene = (each + each.T if kind == "symmetric" else each for each in values)
        options = {
            "shape": ["linear", "sign", "sigmoid"],
            "low": [0, 0.25],
            "high": [0.5, 2],
            "period": [None, 1.5],
            "weight": [1, 0.2, 7] + [0] * (n > 0),
        }
        drawn.append(
            {"model": model, "scene": scene} | {name: draw(st.sampled_from(each)) for name, each in options.items()}
        )
    return drawn


def compared(drawn):
    return [hopfield.compare(**each) for each in drawn]


def shape_of(drawn):
    return len(drawn[0]["model"]), len(drawn[0]["scene"])


@given(quantities(5, 20), coefficients, combinations, seeds)
def test_the_energy_is_the_five_term_sum(drawn, five, combine, seed):
    state = np.random.default_rng(seed).uniform(-0.5, 1, shape_of(drawn)).clip(0)
    ours = hopfield.energy(compared(drawn), state, coefficients=five, combine=combine)
    assert_allclose(ours, oracles.energy(drawn, state, five, combine), atol=1e-9)


@given(quantities(least=1), coefficients, combinations, seeds)
def test_the_gradient_matches_finite_differences(drawn, five, combine, seed):
    state = np.random.default_rng(seed).random(shape_of(drawn))
    steps = 0.5 * np.eye(state.size).reshape(-1, *state.shape)  # central differences of a quadratic are exact
    up, down = (
        np.array([oracles.energy(drawn, each, five, combine) for each in ends])
        for ends in (state + steps, state - steps)
    )
    slope = hopfield.gradient(compared(drawn), state, coefficients=five, combine=combine)
    assert_allclose(slope.values.ravel(), up - down, atol=1e-9)


@given(quantities(12, 20), st.booleans(), combinations, seeds)
def test_a_match_is_one_to_one_and_reports_its_energy(drawn, partial, combine, seed):
    rows, columns = shape_of(drawn)
    partial |= rows > columns
    result = hopfield.match(compared(drawn), partial=partial, combine=combine, starts=3, rng=seed)
    state = oracles.as_state(result.assignment.values, columns)
    assert (state.sum(axis=0) <= 1).all()
    assert_array_equal(state.sum(axis=1), result.matched)
    assert partial or result.matched.all()
    assert_allclose(result.energy, oracles.energy(drawn, state, combine=combine), atol=1e-9)


@given(quantities(least=1), st.booleans(), combinations)
def test_small_matches_equal_brute_force(drawn, partial, combine):
    rows, columns = shape_of(drawn)
    partial |= rows > columns
    result = hopfield.match(compared(drawn), partial=partial, combine=combine, rng=0)
    states = oracles.assignments(rows, columns, partial)
    scores = oracles.scores(drawn, [result.assignment.values, *states], partial, combine)
    assert_allclose(scores[0], scores.max(), atol=1e-8)
    if not partial:
        least = min(oracles.energy(drawn, oracles.as_state(each, columns), combine=combine) for each in states)
        assert_allclose(result.energy, least, atol=1e-8)


def descended(drawn, partial, seed):
    """The states from a random one down to where descent stops."""
    problem, rng = read_problem(compared(drawn)), np.random.default_rng(seed)
    start = rng.permutation(problem.columns)[: problem.rows].astype(np.int32)
    start[partial & (rng.random(problem.rows) < 0.3)] = -1
    state = descent.new_descent(search.unary_gains(problem), problem.columns, 0.5 * partial, 1e-10)
    descent.place(problem.pairs, state, np.arange(problem.rows), start)
    path = [start]
    while not descent.descend(problem.pairs, state, 1):
        path.append(state.assignment.copy())
    return np.array(path)


descents = st.tuples(quantities(6, 8, least=1, wide=True, binary=True), st.booleans(), seeds)


@given(descents)
def test_descent_never_lowers_the_score_and_ends_where_no_move_helps(arguments):
    (drawn, partial, _), path = arguments, descended(*arguments)
    scores = oracles.scores(drawn, path, partial)
    assert (np.diff(scores) > -1e-9).all()
    assert (
        oracles.scores(drawn, oracles.neighbours(path[-1], shape_of(drawn)[1], partial), partial).max()
        < scores[-1] + 1e-8
    )


def test_the_descents_reach_every_kind_of_move():
    def moves(arguments):
        path = descended(*arguments)
        return set(zip((path[1:] != path[:-1]).sum(axis=1), np.diff((path >= 0).sum(axis=1)), strict=True))

    # The rows that change, and the change in matched rows: add, move, drop, swap and steal.
    for kind in (1, 1), (1, 0), (1, -1), (2, 0), (2, -1):
        find(
            descents,
            lambda arguments, kind=kind: kind in moves(arguments),
            settings=settings(max_examples=2000, phases=["generate"]),
        )


@given(seeds, st.integers(4, 15), st.integers(0, 40), st.integers(1, 6), st.booleans(), st.sampled_from([1e-10, 1e-3]))
def test_exact_copies_under_a_rigid_motion_are_recovered(seed, rows, clutter, axes, partial, tolerance):
    model, scene, truth = oracles.planted(seed, rows, rows + clutter, axes=axes)
    result = hopfield.match_points(model, scene, tolerance=tolerance, partial=partial, rng=seed)
    assert_array_equal(result.assignment, truth)


@given(
    seeds,
    st.integers(1, 5),
    st.integers(0, 1),
    st.tuples(st.booleans(), st.booleans()),
    st.integers(0, 3),
    st.booleans(),
)
def test_small_quadratic_assignments_equal_brute_force(seed, rows, spare, symmetric, held, maximize):
    rng, columns = np.random.default_rng(seed), rows + spare
    a, b, linear = (rng.integers(-9, 10, shape) for shape in ((rows, rows), (columns, columns), (rows, columns)))
    a, b = a + symmetric[0] * a.T, b + symmetric[1] * b.T
    fixed = np.column_stack([rng.permutation(rows), rng.permutation(columns)[:rows]])[:held]
    result = hopfield.quadratic_assignment(a, b, linear=linear, fixed=fixed, maximize=maximize, rng=seed)
    allowed = [p for p in oracles.assignments(rows, columns, False) if all(p[i] == k for i, k in fixed)]
    costs = {p: oracles.assignment_cost(a, b, linear, list(p)) for p in allowed}
    assert result.cost == costs[tuple(result.permutation.values)] == (max if maximize else min)(costs.values())
