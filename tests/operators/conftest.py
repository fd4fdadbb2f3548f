import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def blobs(rng):
    """Make (x, y) from overlapping Gaussian classes, whose centres depend only on their number."""

    def make(count=90, features=5, classes=3, apart=1.5):
        y = rng.permutation(count) % classes
        centers = np.random.default_rng(1).normal(size=(classes, features))
        return apart * centers[y] + rng.normal(size=(count, features)), y

    return make


@pytest.fixture
def frame(blobs):
    """A table with named rows and columns, and its text labels."""
    x, y = blobs(60, 3)
    table = pd.DataFrame(x, [f"row {i}" for i in range(60)], ["length", "width", "mass"])
    return table, pd.Series(np.array(["oak", "ash", "elm"])[y], table.index)
