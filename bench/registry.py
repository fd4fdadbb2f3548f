"""The table of cases, and what a case is made of."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


class MissingError(Exception):
    """A case needs a data file that is not here."""


@dataclass(frozen=True)
class Context:
    """What a run gives each case: fresh random numbers, the size of the run, and the folder of real data."""

    rng: np.random.Generator
    scale: float
    quick: bool
    data: Path | None
    scratch: Path

    def count(self, usual: int, *, axes: int = 1, least: int = 1) -> int:
        """A length, changed so that work which grows with its power `axes` follows the run's scale."""
        return max(round(usual * self.scale ** (1 / axes)), min(least, usual))

    def file(self, name: str) -> Path:
        """A file in the `--data` folder."""
        if self.data is None or not (self.data / name).exists():
            raise MissingError(f"{name} in --data")
        return self.data / name


def equal(ours: Any, theirs: Any) -> bool:
    """Whether two results hold the same values."""
    return np.array_equal(np.ravel(ours), np.ravel(theirs))


def close(ours: Any, theirs: Any) -> bool:
    """Whether two results hold the same values, up to rounding."""
    return np.allclose(np.ravel(ours), np.ravel(theirs), rtol=1e-5, atol=1e-8)


@dataclass(frozen=True)
class Contest:
    """Our call, which takes `workers`, and its rivals' calls by name. The fastest rival counts.

    `agree(ours, theirs)` checks each rival's result before anything is timed. A rival imports its
    package inside its call, so that one that is missing is skipped by name.
    """

    ours: Callable[[int], Any]
    rivals: Mapping[str, Callable[[], Any]]
    agree: Callable[[Any, Any], Any] = equal
    threaded: bool = True


@dataclass(frozen=True)
class Case:
    """One row of the table. `target` is the wanted ratio of the best rival's time to ours."""

    name: str
    build: Callable[..., Contest]
    target: float | None
    arguments: Mapping[str, Any] = field(default_factory=dict)


class Figure(NamedTuple):
    """One measured figure of merit, and the range in which it should lie."""

    name: str
    value: float
    least: float = -np.inf
    most: float = np.inf


CASES: list[Case] = []
MEASURES: dict[str, Callable[[Context], Iterator[Figure]]] = {}


def case(name: str, *, target: float | None = None, **arguments: Any) -> Callable[[Function], Function]:
    """Add a row that `build(context, **arguments)` sets up. `name` may refer to the arguments, as in `str.format`."""

    def add(build: Function) -> Function:
        CASES.append(Case(name.format(**arguments), build, target, arguments))
        return build

    return add


def measure(name: str) -> Callable[[Function], Function]:
    """Add a function of the context that yields `Figure`s."""

    def add(function: Function) -> Function:
        MEASURES[name] = function
        return function

    return add


def discover(package: str) -> None:
    """Import every module of `bench.<package>`, which fills the tables."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent / package)]):
        importlib.import_module(f"bench.{package}.{module.name}")
