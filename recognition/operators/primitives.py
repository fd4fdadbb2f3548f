"""Floating-point vector primitives, beside those of `tropical.runtime.vectors`."""

from collections.abc import Callable
from typing import Any

from numba import extending

from tropical.runtime.lanes import call, suffix

_primitive: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def _lanewise(name: str) -> Any:
    """Emit the LLVM intrinsic `name` on vectors of one type."""
    return lambda context, builder, signature, values: call(
        builder, f"llvm.{name}.{suffix(values[0].type)}", values[0].type, *values
    )


@_primitive
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, in one instruction where there is one."""
    return a(a, a, a), _lanewise("fmuladd")


@_primitive
def absolute(typing: Any, a: Any) -> Any:
    """``abs(a)``."""
    return a(a), _lanewise("fabs")


@_primitive
def square_root(typing: Any, a: Any) -> Any:
    """``sqrt(a)``."""
    return a(a), _lanewise("sqrt")


@_primitive
def divide(typing: Any, a: Any, b: Any) -> Any:
    """``a / b``."""
    return a(a, a), lambda context, builder, signature, values: builder.fdiv(*values)
