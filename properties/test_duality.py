import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tropical import matmul
from tropical.testing import chains


@pytest.mark.parametrize(("semiring", "dual"), [("min-plus", "max-plus"), ("min-max", "max-min")])
@given(data=st.data())
def test_negation_swaps_min_and_max(semiring, dual, data):
    a, b = data.draw(chains(semiring, 2, top=True))
    assert_array_equal(matmul(a, b, semiring), -matmul(-a, -b, dual))
