"""Vector primitives for ordinary floating-point arithmetic. They are defined and called as those of `vectors` are."""

from typing import Any

from numba.core import cgutils

from tropical.runtime import lanes
from tropical.runtime.vectors import primitive


def _in_lanes_of(kind: Any, name: str) -> Any:
    """Emit the LLVM intrinsic `name`, with every operand converted to the vector type `kind`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [lanes.convert(context, builder, *each, kind) for each in zip(values, signature.args, strict=True)]
        return lanes.call(builder, f"llvm.{name}.{lanes.suffix(operands[0].type)}", operands[0].type, *operands)

    return emit


@primitive
def multiply_add(typing: Any, a: Any, b: Any, total: Any) -> Any:
    """``a * b + total`` in the type of the vector `total`, as one instruction where there is one."""
    return total(a, b, total), _in_lanes_of(total, "fmuladd")


@primitive
def absolute(typing: Any, a: Any) -> Any:
    """``abs(a)``."""
    return a(a), _in_lanes_of(a, "fabs")


@primitive
def square_root(typing: Any, a: Any) -> Any:
    """``sqrt(a)``."""
    return a(a), _in_lanes_of(a, "sqrt")


@primitive
def lane_sum(typing: Any, source: Any) -> Any:
    """The sum of the lanes, by halves."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rest = values[0]
        while half := rest.type.count // 2:
            rest = builder.fadd(*(lanes.shuffle(builder, rest, rest, list(range(k, k + half))) for k in (0, half)))
        return builder.extract_element(rest, cgutils.int32_t(0))

    return source.dtype(source), emit
