"""The kernel model that the paper improves on: a max memory restores the kernel, and a min memory names it."""

import xarray as xr
from numpy.typing import ArrayLike

from recognition.lattice.kernels import learn_kernels, read_kernels
from recognition.lazy import stays_lazy
from recognition.memories import check_model

__all__ = ["learn", "recall"]


def learn(
    patterns: ArrayLike,
    depth: float | None = None,
    outputs: ArrayLike | None = None,
    *,
    algebra: str = "morphological",
    kernels: ArrayLike | None = None,
) -> xr.Dataset:
    """Learn the max memory of (Z, Z) and the min memory of (Z, Y). Arguments are those of `eroded.learn`.

    The model is weak: a pattern is recalled only if its kernel has a pixel that no other kernel has.

    Examples
    --------
    >>> letters = recognition.render("AEF")
    >>> two_stage.recall(two_stage.learn(letters, depth=1), letters).winner.values  # F lies inside E
    array([ 0,  1, -1])
    """
    return learn_kernels("two_stage", patterns, depth, outputs, algebra, kernels)


@stays_lazy(lambda memory, images: 2)
def recall(memory: xr.Dataset, images: ArrayLike, *, workers: int | None = None) -> xr.Dataset:
    """Recall one image, or each of a stack, through both memories. The result is as in `eroded.recall`."""
    check_model(memory, "two_stage")
    kernels = read_kernels(memory)
    first, second = (kernels.memory("max", kernels.kernel).engine(), kernels.memory("min", kernels.target).engine())
    return kernels.judge(lambda inputs: second.recall(first.recall(inputs, workers), workers), images)
