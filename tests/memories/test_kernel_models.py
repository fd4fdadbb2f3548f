import numpy as np
import pytest
from numpy.testing import assert_array_equal

import noise
import recognition
from recognition import eroded, two_stage


@pytest.mark.parametrize("algebra", ["morphological", "alpha-beta"])
def test_an_output_fires_when_the_image_covers_its_kernel(letters, algebra):
    memory = eroded.learn(letters, 1, algebra=algebra)
    images = noise.simulate(letters.sel(pattern="E"), noise.published_profile(), draws=4, samples=200, rng=0).values
    covered = (images[:, None] >= memory.kernel.values).all(axis=(2, 3))
    result = eroded.recall(memory, images)
    assert_array_equal(memory.kernel, noise.erode(letters, 1))
    assert_array_equal(result.output >= 1, covered)
    assert_array_equal(result.winner, np.where(covered[:, 4], 4, np.where(covered[:, 5], 5, -1)))
    assert set(result.winner.values) == {-1, 4, 5}


def test_only_an_unambiguous_set_of_outputs_is_accepted(letters):
    memory = eroded.learn(letters, 1)
    assert eroded.recall(memory, letters).accepted.all()
    solid, blank = eroded.recall(memory, np.ones((50, 50), bool)), eroded.recall(memory, np.zeros((50, 50), bool))
    assert (solid.output.all(), solid.accepted, blank.winner, blank.accepted) == (True, False, -1, False)
    deep = eroded.recall(eroded.learn(letters, 3), letters.sel(pattern="C"))
    assert (deep.winner, deep.accepted) == (4, False)  # a clean C gives E
    assert not eroded.recall(eroded.learn(letters[[0, 0]].values, 1), letters[0]).accepted


@pytest.mark.parametrize(("depth", "recalled"), [(1, 8), (2, 10)])
def test_two_stage_is_weak(letters, depth, recalled):
    assert (two_stage.recall(two_stage.learn(letters, depth), letters).winner == np.arange(12)).sum() == recalled


def test_two_stage_on_a_stack_of_several_chunks(letters):
    memory = two_stage.learn(letters, 1)
    expected = two_stage.recall(memory, letters).output.values
    assert_array_equal(
        two_stage.recall(memory, np.tile(letters, (300, 1, 1)), workers=3).output, np.tile(expected, (300, 1))
    )


@pytest.mark.parametrize("scale", [1, 0.1])
def test_gray_patterns_withstand_losing_up_to_the_depth(scale):
    photographs = recognition.photographs(4, 30).values * scale
    memory = eroded.learn(photographs, 10 * scale)
    assert_array_equal(eroded.recall(memory, photographs - 10.0 * scale).winner, range(4))
    assert_array_equal(eroded.recall(memory, photographs - 11.0 * scale).winner, [-1] * 4)


def test_outputs_of_ones_own(letters):
    codes = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1]], bool)
    result = eroded.recall(eroded.learn(letters[:3], 1, codes[::-1]), letters[[2, 0, 8]])
    assert (result.winner.values.tolist(), result.accepted.values.tolist()) == ([2, 0, -1], [True, True, False])
    assert (eroded.recall(eroded.learn(letters, 1, letters), letters).winner == -1).all()  # images do not work


def test_a_sliced_memory_is_the_memory_of_its_patterns(letters):
    sliced = eroded.learn(letters, 1).sel(pattern=["T", "A"])
    assert eroded.recall(sliced, letters).equals(
        eroded.recall(eroded.learn(letters.sel(pattern=["T", "A"]), 1), letters)
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: eroded.learn(x, 4), ValueError, "kernel of pattern 'A' is empty"),
        (lambda x: eroded.learn(x), TypeError, "depth is None"),
        (lambda x: eroded.learn(x[0], 1), ValueError, r"\(pattern, y, x\)"),
        (lambda x: eroded.learn(x * 1, 1, algebra="alpha-beta"), TypeError, "noise.binarize"),
        (lambda x: eroded.learn(x, kernels=x.values[:2]), ValueError, "kernels are binary with shape"),
        (lambda x: eroded.recall(eroded.learn(x, 1), x * 255), TypeError, "noise.binarize"),
        (lambda x: eroded.recall(eroded.learn(x * 255, 1), x), TypeError, "gray patterns"),
        (lambda x: two_stage.recall(eroded.learn(x, 1), x), ValueError, "needs 'two_stage'"),
    ],
)
def test_errors(letters, call, error, message):
    with pytest.raises(error, match=message):
        call(letters)
