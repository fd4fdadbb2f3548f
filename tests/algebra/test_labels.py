import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from tropical import argmatmul, closure, dot, matmul

A = xr.DataArray([[1.0, 5.0, 2.0], [4.0, 2.0, 8.0]], {"plant": ["P", "Q"], "depot": ["n", "s", "w"]})
B = xr.DataArray([[1.0, 0.0], [9.0, 3.0], [2.0, 7.0]], {"depot": ["n", "s", "w"], "shop": ["u", "v"]})


def test_the_contracted_dimension_is_matched_by_label():
    shuffled = B.isel(depot=[2, 0, 1])
    xr.testing.assert_equal(matmul(A, shuffled), (A + B).max("depot"))
    xr.testing.assert_equal(dot(A.T, shuffled.T, "depot", "min-plus"), (A + B).min("depot"))
    xr.testing.assert_equal(argmatmul(A, shuffled).witness, (A + B).argmax("depot"))


@pytest.mark.parametrize(
    ("b", "message"),
    [
        (B.assign_coords(depot=["n", "s", "e"]), "only one has 'e', 'w'"),
        (B[:2], "only one has 'w'"),
        (B.assign_coords(depot=["n", "n", "w"]), "'n' repeats"),
        (B[:2].drop_vars("depot"), "equally many"),
    ],
)
def test_different_labels_are_an_error(b, message):
    with pytest.raises(ValueError, match=message):
        matmul(A, b)
    with pytest.raises(ValueError, match=message):
        dot(A, b, "depot")


def test_dot_runs_shared_dimensions_together_and_crosses_the_others():
    rng = np.random.default_rng(0)
    a = xr.DataArray(rng.random((2, 3, 4, 5)), {"day": [1, 2]}, ("day", "i", "k", "h"))
    b = xr.DataArray(rng.random((4, 6, 2)), {"day": [2, 1]}, ("k", "j", "day"))
    xr.testing.assert_equal(dot(a, b, "k"), (a + b).max("k"))
    assert dot(A[0], B[:, 0], "depot").item() == 14


def test_dot_needs_labels_and_the_dimension():
    with pytest.raises(TypeError, match="b is a ndarray"):
        dot(A, B.values, "depot")
    with pytest.raises(ValueError, match="dim is 'shop'"):
        dot(A, B, "shop")


def test_a_clash_of_names_gives_source_and_target():
    product = matmul(A, A.T)
    assert product.dims == ("source", "target")
    assert product.sel(source="P", target="Q") == 10
    assert matmul(product, product).dims == matmul(product.T, product).dims == ("source", "target")


def test_a_plain_operand_takes_its_place_by_position():
    assert matmul(A, B.values).plant.values.tolist() == ["P", "Q"]
    assert matmul(A.values[0], B).dims == ("shop",)
    stack = np.stack([A.values, 2 * A.values])
    assert_array_equal(matmul(stack, B), matmul(stack, B.values))
    labeled = xr.DataArray(stack, dims=("day", "plant", "depot"))
    assert_array_equal(matmul(labeled, np.stack([B, -B])), matmul(stack, np.stack([B, -B])))
    assert_array_equal(matmul(labeled, B.values[None]), matmul(stack, B.values))


@pytest.mark.parametrize(
    ("left", "right"), [((3, 3), (3, 3, 3)), ((3, 3, 3, 2), (2, 3)), ((2, 3), (5, 3, 4)), ((4, 2, 3), (3,))]
)
def test_rows_and_columns_never_run_together_with_a_stack_of_their_name(left, right):
    a, b = (np.random.default_rng(0).random(shape) for shape in (left, right))
    assert_array_equal(matmul(xr.DataArray(a), xr.DataArray(b)), matmul(a, b))


def test_closure_finds_source_and_target_wherever_they_stand():
    a = xr.DataArray(np.random.default_rng(0).random((3, 3, 3)), dims=("source", "target", "day"))
    assert_array_equal(closure(a, "min-plus").isel(day=1), closure(a.values[..., 1], "min-plus"))
    with pytest.raises(ValueError, match="dimension 'source'"):
        closure(a.rename(target="i"), "min-plus")
