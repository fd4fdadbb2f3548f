import numpy as np
import pandas as pd
import pytest
import xarray as xr

from recognition import rnn
from recognition.rnn.networks import EXCITATORY_DIMS


def test_pandas_rates_are_matched_to_labelled_weights():
    weights = xr.DataArray(np.zeros((2, 1, 2, 1)), {"source": list("ba"), "target": list("ba")}, EXCITATORY_DIMS)
    state = rnn.steady_state(weights, np.zeros((2, 1, 2)), np.ones((2, 1)), pd.Series({"a": 2.0, "b": 4.0}))
    assert state.q.sel(neuron=["a", "b"]).values.ravel().tolist() == [0.5, 0.25]


def test_a_list_of_images_is_read_by_name():
    figures = rnn.figures()
    assert rnn.recall(rnn.learn(figures), [figures[7].transpose("x", "y", "channel")]).noise.item() == 0


def test_the_simulator_warns_of_overload():
    with pytest.warns(UserWarning, match="1 of 2 neurons were never idle"):
        rnn.simulate(np.zeros((2, 1, 2, 1)), np.zeros((2, 1, 2)), [[5], [0.2]], 1, events=10_000, rng=0)


def test_patterns_that_cannot_fit_are_refused():
    with pytest.raises(ValueError, match="GB of memory"):
        rnn.learn(np.broadcast_to(np.uint8(0), (1000, 30_000, 30_000, 3)))
