"""Arithmetic on polynomials whose variables are any hashable values that have a `degree`.

A polynomial is a `Bag` of monomials with their coefficients, and a monomial is a `Bag` of factors with their
powers. A factor is a variable, or a polynomial in brackets. Brackets stay closed: multiplied out, (a − b)⁶⁰
would lose every digit, and a high power of a long sum would not fit in memory.
"""

import math
import sys
from collections.abc import ItemsView, Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

PRIME = 2**31 - 1  # below the modulus of Python's own hash, which therefore keeps a residue as it is
_MOST_PRODUCTS = 30_000  # of terms, in multiplying out one bracket


class Bag(Mapping[Any, Any]):
    """An immutable mapping to numbers. It keeps its order, but equality and the hash ignore it."""

    def __init__(self, items: Iterable[tuple[Any, Any]] = ()) -> None:
        self._items = dict(items)

    def __getitem__(self, key: Any) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def items(self) -> ItemsView[Any, Any]:
        return self._items.items()

    def __hash__(self) -> int:
        return hash(frozenset(self._items.items()))

    def __repr__(self) -> str:
        return repr(self._items)


def tally(items: Iterable[tuple[Any, Any]]) -> Bag:
    """Add up the numbers of equal keys, and drop those that come to 0."""
    totals: dict[Any, Any] = {}
    for key, number in items:
        totals[key] = totals.get(key, 0) + number
    return Bag((key, total) for key, total in totals.items() if total)


def constant(value: float) -> Bag:
    """The polynomial that is just this number."""
    return tally([(Bag(), value)])


def raised(factor: Any, exponent: int = 1) -> Bag:
    """The polynomial that is just a power of one variable or bracket."""
    return Bag([(Bag([(factor, exponent)]), 1)])


def add(a: Bag, b: Bag) -> Bag:
    """a + b."""
    return tally([*a.items(), *b.items()])


def multiply(a: Bag, b: Bag) -> Bag:
    """a·b. Two sums go in brackets."""
    return _distribute(raised(a), raised(b)) if min(len(a), len(b)) > 1 else _distribute(a, b)


def _distribute(a: Bag, b: Bag) -> Bag:
    return tally((add(first, second), c * d) for first, c in a.items() for second, d in b.items())


def power(a: Bag, exponent: int) -> Bag:
    """a to a whole power. A sum goes in brackets, and so does a term whose coefficient would leave float64."""
    if exponent <= 1 or not a:
        return a if exponent else constant(1)
    monomial, coefficient = next(iter(a.items()))
    if len(a) > 1 or exponent * abs(math.log2(abs(coefficient))) >= -sys.float_info.min_exp:
        return raised(a, exponent)
    return Bag([(Bag((factor, k * exponent) for factor, k in monomial.items()), coefficient**exponent)])


def variables(a: Bag) -> list[Any]:
    """The distinct variables, in order of appearance."""
    factors = dict.fromkeys(factor for monomial in a for factor in monomial)
    return list(dict.fromkeys(each for f in factors for each in (variables(f) if isinstance(f, Bag) else [f])))


def value(a: Bag, values: Mapping[Any, Any]) -> Any:
    """The polynomial at the given values of its variables, element by element."""
    total: Any = 0.0
    for monomial, coefficient in a.items():
        term = np.float64(coefficient)
        for factor, k in monomial.items():
            base = value(factor, values) if isinstance(factor, Bag) else values[factor]
            term = term * (base if k == 1 else base**k)
        total = total + term
    return total


def expanded(a: Bag) -> Bag:
    """The polynomial without brackets, in exact fractions."""
    terms: list[tuple[Bag, Fraction]] = []
    for monomial, coefficient in a.items():
        product = Bag([(Bag(), Fraction(coefficient))])
        for factor, k in monomial.items():
            steps = [expanded(factor)] * min(k, _MOST_PRODUCTS + 1) if isinstance(factor, Bag) else [raised(factor, k)]
            work = 0
            for step in steps:
                work += len(product) * len(step)
                if work > _MOST_PRODUCTS:
                    raise ValueError("the answer needs these polynomials multiplied out, and they are too large")
                product = _distribute(product, step)
        terms += product.items()
    return tally(terms)


def residue(a: Bag, *, leading: bool = False) -> int:
    """The polynomial, or its terms of the highest degree, modulo `PRIME` with each variable set to its hash.

    Equal polynomials have equal residues however they are written, which settles most questions about
    them without opening a bracket.
    """
    total, top = 0, _written_degree(a) if leading else None
    for monomial, coefficient in a.items():
        if leading and _monomial_degree(monomial) != top:
            continue
        numerator, denominator = coefficient.as_integer_ratio()
        term = numerator * pow(denominator, -1, PRIME)
        for factor, k in monomial.items():
            term *= pow(residue(factor, leading=leading) if isinstance(factor, Bag) else hash(factor), k, PRIME)
        total += term
    return total % PRIME


def equal(a: Bag, b: Bag) -> bool:
    """Whether two polynomials are the same once multiplied out."""
    return a == b or (residue(a) == residue(b) and expanded(a) == expanded(b))


def degree(a: Bag) -> int:
    """The highest degree among the terms that do not cancel. A constant has 0."""
    return _written_degree(a if residue(a, leading=True) else expanded(a))


def _written_degree(a: Bag) -> int:
    return max(map(_monomial_degree, a), default=0)


def _monomial_degree(monomial: Bag) -> int:
    return sum(k * (_written_degree(f) if isinstance(f, Bag) else f.degree) for f, k in monomial.items())


def text(a: Bag) -> str:
    """The polynomial as Python would have it written."""
    written = ""
    for monomial, coefficient in a.items():
        parts = [repr(float(abs(coefficient))).removesuffix(".0")] if abs(coefficient) != 1 or not monomial else []
        for factor, k in monomial.items():
            parts.append((f"({text(factor)})" if isinstance(factor, Bag) else repr(factor)) + f"**{k}" * (k > 1))
        sign = (" - " if coefficient < 0 else " + ") if written else "-" * (coefficient < 0)
        written += sign + " * ".join(parts)
    return written or "0"
