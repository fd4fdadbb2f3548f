"""The semirings, each defined once for Python and for compiled code."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.np.numpy_support import as_dtype

from tropical.runtime import checks, vectors
from tropical.runtime.compiling import chosen_by_type
from tropical.runtime.lanes import lane_type


# Compiled code is specialised on the type of a tag. Unlike a function passed in, that hits the disk cache.
class MaxPlus(NamedTuple): ...


class MinPlus(NamedTuple): ...


class MaxMin(NamedTuple): ...


class MinMax(NamedTuple): ...


class MaxTimes(NamedTuple): ...


Tag = MaxPlus | MinPlus | MaxMin | MinMax | MaxTimes


@dataclass(frozen=True, eq=False)
class Semiring:
    """⊕ is max or min, with identity `zero`; ⊗ is `times`, with identity `one`."""

    name: str
    tag: Tag
    maximizes: bool
    times: np.ufunc
    zero: float
    one: float
    least: float = -math.inf  # the least entry allowed

    @property
    def plus(self) -> np.ufunc:
        """⊕ on arrays."""
        return np.maximum if self.maximizes else np.minimum

    @property
    def selective(self) -> bool:
        """Whether ⊗ returns one of its operands, so that no new value ever arises."""
        return self.times in (np.minimum, np.maximum)


SEMIRINGS = {
    semiring.name: semiring
    for semiring in (
        Semiring("max-plus", MaxPlus(), True, np.add, zero=-math.inf, one=0.0),
        Semiring("min-plus", MinPlus(), False, np.add, zero=math.inf, one=0.0),
        Semiring("max-min", MaxMin(), True, np.minimum, zero=-math.inf, one=math.inf),
        Semiring("min-max", MinMax(), False, np.maximum, zero=math.inf, one=-math.inf),
        Semiring("max-times", MaxTimes(), True, np.multiply, zero=0.0, one=1.0, least=0.0),
    )
}


def named(semiring: str) -> Semiring:
    """The semiring that a user named."""
    return SEMIRINGS[checks.choice("semiring", semiring, SEMIRINGS)]


def check_entries(name: str, array: checks.Array, semiring: Semiring) -> None:
    """Refuse NaN, and entries outside the semiring."""
    checks.no_nan(name, array)
    if semiring.least > -math.inf and array.size and array.min() < semiring.least:
        checks.refuse_where(name, array, array < semiring.least, f"{semiring.name} needs entries ≥ 0")


_ON_LANES: dict[np.ufunc, Callable[..., Any]] = {
    np.add: vectors.add,
    np.multiply: vectors.multiply,
    np.maximum: vectors.greater,
    np.minimum: vectors.lesser,
}
_BY_TAG = {type(semiring.tag): semiring for semiring in SEMIRINGS.values()}


@chosen_by_type
def plus(tag: Any, term: Any, total: Any) -> Any:
    """term ⊕ total, on scalars or vectors. A NaN term, from −inf + inf or 0·inf, counts as zero."""
    operation = _ON_LANES[_BY_TAG[tag.instance_class].plus]
    return lambda tag, term, total: operation(term, total)


@chosen_by_type
def beats(tag: Any, term: Any, total: Any) -> Any:
    """Whether ⊕ strictly prefers `term`. A NaN term never wins."""
    if _BY_TAG[tag.instance_class].maximizes:
        return lambda tag, term, total: term > total
    return lambda tag, term, total: term < total


@chosen_by_type
def times(tag: Any, a: Any, b: Any) -> Any:
    """a ⊗ b, on scalars or vectors."""
    operation = _ON_LANES[_BY_TAG[tag.instance_class].times]
    return lambda tag, a, b: operation(a, b)


@chosen_by_type
def zero(tag: Any, like: Any) -> Any:
    """The identity of ⊕ in the type of `like`. For integers it is the type's own extreme."""
    value = _nearest(_BY_TAG[tag.instance_class].zero, lane_type(like))
    return lambda tag, like: vectors.cast(like, value)


@chosen_by_type
def least(tag: Any, like: Any) -> Any:
    """The least entry allowed, in the type of `like`. ``x >= least`` fails for NaN too."""
    value = _nearest(_BY_TAG[tag.instance_class].least, lane_type(like))
    return lambda tag, like: vectors.cast(like, value)


def _nearest(value: float, lane: Any) -> Any:
    if isinstance(lane, types.Integer):
        value = min(max(value, lane.minval), lane.maxval)
    return as_dtype(lane).type(value)
