import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import oracles
from tropical import matmul, residuate
from tropical.testing import chains, filled, layouts, matrices

pytestmark = pytest.mark.parametrize("semiring", oracles.SEMIRINGS)


def below(x, y, semiring):
    """x ≤ y in the semiring's order, entry by entry."""
    return oracles.SEMIRINGS[semiring][0](x, y) == y


@given(data=st.data())
def test_galois_connection(semiring, data):
    """A ⊗ x ≤ b exactly when x ≤ A \\ b. Each column is one trial."""
    a, x = data.draw(chains(semiring, 2, top=True))
    b = matmul(a, x, semiring)
    others = data.draw(matrices(semiring, x.shape, top=True))
    greatest = residuate(data.draw(layouts(a)), b, semiring)
    assert below(x, greatest, semiring).all()
    assert (matmul(a, greatest, semiring) == b).all()
    for trial in others, np.where(data.draw(filled(x.shape, [False, True], bool)), x, others):
        fits = below(matmul(a, trial, semiring), b, semiring).all(axis=0)
        assert (fits == below(trial, greatest, semiring).all(axis=0)).all()


@given(data=st.data(), dtype=st.sampled_from([np.float32, np.float64]), as_vector=st.booleans())
def test_the_residual_is_feasible_and_cannot_grow(semiring, data, dtype, as_vector):
    left, b = ((each * 0.1).astype(dtype) for each in data.draw(chains(semiring, 2, top=True)))
    a, b = left.T, b[:, 0] if as_vector else b
    x = residuate(a, b, semiring)
    assert below(matmul(a, x, semiring), b, semiring).all()
    top = -oracles.SEMIRINGS[semiring][2] or np.inf
    for j in np.flatnonzero(np.isfinite(x.reshape(len(x), -1)[:, 0]))[:3]:
        grown = x.copy()
        grown[j] += np.sign(top) * 0.01
        assert not below(matmul(a, grown, semiring), b, semiring).all()
