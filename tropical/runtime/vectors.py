"""Vector primitives for compiled code, for the loops that LLVM will not vectorise by itself.

A vector's type travels in a value: `like` is any vector of the wanted type, and its content is not
read. Each definition below takes numba types, and its docstring describes the call::

    like = vector(row.dtype, REGISTER_BYTES)
    for j in range(0, len(row), lane_count(like)):
        store(out, j, greater(load(like, row, j, len(row) - j), 0), len(row) - j)
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from tropical.runtime import lanes
from tropical.runtime.lanes import VectorType, call, common_type, convert, suffix

Vector: TypeAlias = Any
primitive: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic(prefer_literal=True)


@primitive
def vector(typing: Any, dtype: Any, size: Any) -> Any:
    """A vector of zeros of `dtype` that takes `size` bytes, a constant."""
    kind = VectorType(dtype.dtype, size.literal_value * 8 // dtype.dtype.bitwidth)
    return kind(dtype, size), lambda context, builder, signature, values: context.get_constant_null(kind)


@primitive
def with_lanes(typing: Any, like: Any, dtype: Any) -> Any:
    """A vector of zeros of `dtype`, with as many lanes as `like`."""
    kind = VectorType(dtype.dtype, like.count)
    return kind(like, dtype), lambda context, builder, signature, values: context.get_constant_null(kind)


@primitive
def lane_count(typing: Any, like: Any) -> Any:
    """The number of lanes, a constant."""
    return types.intp(like), lambda context, builder, signature, values: cgutils.intp_t(like.count)


@primitive
def lane_numbers(typing: Any, like: Any) -> Any:
    """The vector 0, 1, 2, …"""
    return like(like), lambda context, builder, signature, values: values[0].type(list(range(like.count)))


@primitive
def cast(typing: Any, like: Any, value: Any) -> Any:
    """`value` in the type of `like`. A scalar fills every lane."""
    return like(like, value), lambda context, builder, _, values: convert(context, builder, values[1], value, like)


@primitive
def lane(typing: Any, source: Any, index: Any) -> Any:
    """One lane, as a scalar."""
    return source.dtype(source, types.intp), lambda context, builder, _, values: builder.extract_element(*values)


@primitive
def shifted(typing: Any, source: Any, places: Any) -> Any:
    """Lanes moved up by a constant number of `places`, or down if it is negative. The end lane repeats."""
    picks = [min(max(i - places.literal_value, 0), source.count - 1) for i in range(source.count)]
    return source(source, places), lambda context, builder, _, values: lanes.shuffle(
        builder, values[0], values[0], picks
    )


@primitive
def joined(typing: Any, first: Any, second: Any, start: Any) -> Any:
    """One vector's worth of `first` followed by `second`, from the constant lane `start` of `first` on.

    A negative `start` counts from the end of `first`.
    """
    picks = [start.literal_value % first.count + i for i in range(first.count)]
    return first(first, second, start), lambda context, builder, _, values: lanes.shuffle(
        builder, values[0], values[1], picks
    )


@primitive
def load(typing: Any, like: Any, array: Any, index: Any, count: Any) -> Any:
    """Read `count` adjacent entries, or as many as there are lanes, from `array[index]` on.

    Entries are converted to the type of `like`, and lanes past `count` are 0.
    """
    stored = VectorType(array.dtype, like.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, alignment = _address(context, builder, stored, signature.args[1:3], values[1:3])
        zeros = context.get_constant_null(stored)
        slot = cgutils.alloca_once(builder, zeros.type)
        with builder.if_else(_fills(builder, values[3], stored), likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(pointer, align=alignment.constant, typ=zeros.type), slot)
            with part:
                mask = _first_lanes(context, builder, values[3], stored)
                name = f"llvm.masked.load.{suffix(zeros.type)}.p0"
                builder.store(call(builder, name, zeros.type, pointer, alignment, mask, zeros), slot)
        return convert(context, builder, builder.load(slot), stored, like)

    return like(like, array, types.unliteral(index), types.intp), emit


@primitive
def store(typing: Any, array: Any, index: Any, source: Any, count: Any) -> Any:
    """Write the first `count` lanes, or all of them, from `array[index]` on, in the array's type."""
    stored = VectorType(array.dtype, source.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, alignment = _address(context, builder, stored, signature.args[:2], values[:2])
        value = convert(context, builder, values[2], source, stored)
        with builder.if_else(_fills(builder, values[3], stored), likely=True) as (whole, part):
            with whole:
                builder.store(value, pointer, align=alignment.constant)
            with part:
                mask = _first_lanes(context, builder, values[3], stored)
                name = f"llvm.masked.store.{suffix(value.type)}.p0"
                call(builder, name, ir.VoidType(), value, pointer, alignment, mask)

    return types.void(array, types.unliteral(index), source, types.intp), emit


@primitive
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for `array[index]` to be brought into the cache. The index may lie past the end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, _ = _address(context, builder, VectorType(array.dtype, 1), signature.args, values)
        reading, nearest_cache, data = map(cgutils.int32_t, (0, 3, 1))
        pointer = builder.bitcast(pointer, cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, reading, nearest_cache, data)

    return types.void(array, types.unliteral(index)), emit


def _address(context: Any, builder: Any, stored: VectorType, kinds: Any, values: Any) -> tuple[Any, Any]:
    """The address of `array[index]` as that of a vector, and the alignment that can be relied on."""
    (array_type, index_type), (array, index) = kinds, values
    parts = [(index, index_type)]
    if isinstance(index_type, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, index), index_type, strict=True))
    indices = [context.cast(builder, *part, types.intp) for part in parts]
    view = context.make_array(array_type)(context, builder, array)
    entry = cgutils.get_item_pointer(context, builder, array_type, view, indices)
    pointer = builder.bitcast(entry, context.get_value_type(stored).as_pointer())
    return pointer, cgutils.int32_t(stored.dtype.bitwidth // 8)


def _fills(builder: Any, count: Any, stored: VectorType) -> Any:
    return builder.icmp_signed(">=", count, count.type(stored.count))


def _first_lanes(context: Any, builder: Any, count: Any, stored: VectorType) -> Any:
    counts = convert(context, builder, count, types.intp, VectorType(types.int16, stored.count))
    return builder.icmp_signed("<", counts.type(list(range(stored.count))), counts)


def _lanewise(a: Any, b: Any, operation: Callable[[Any, Any, Any, Any], Any]) -> Any:
    """Define `operation(builder, kind, a, b)` on vectors or scalars, in their common type."""
    kind = common_type(a, b)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return operation(
            builder, kind, *(convert(context, builder, *each, kind) for each in zip(values, (a, b), strict=True))
        )

    return kind(a, b), emit


@primitive
def greater(typing: Any, a: Any, b: Any) -> Any:
    """``a if a > b else b``, so a NaN in `a` loses."""
    return _lanewise(a, b, lambda builder, kind, x, y: builder.select(lanes.compare(builder, kind, ">", x, y), x, y))


@primitive
def lesser(typing: Any, a: Any, b: Any) -> Any:
    """``a if a < b else b``, so a NaN in `a` loses."""
    return _lanewise(a, b, lambda builder, kind, x, y: builder.select(lanes.compare(builder, kind, "<", x, y), x, y))


@primitive
def multiply(typing: Any, a: Any, b: Any) -> Any:
    """``a * b``, without widening scalars."""
    return _lanewise(a, b, lambda builder, kind, x, y: lanes.arithmetic(builder, kind, "mul", x, y))


@primitive
def add(typing: Any, a: Any, b: Any) -> Any:
    """``a + b``, without widening scalars, and on the multiplier where there is one.

    a·1 + b rounds as a + b does. AMD cores run it on other ports than max and min, so both issue at once.
    """

    def operation(builder: Any, kind: Any, x: Any, y: Any) -> Any:
        if not (isinstance(kind, VectorType) and isinstance(kind.dtype, types.Float) and "fma" in lanes.FEATURES):
            return lanes.arithmetic(builder, kind, "add", x, y)
        # The fence hides the 1 from the optimiser, which would turn the product back into a sum.
        one = x.type.element(1.0)
        one = call(builder, f"llvm.arithmetic.fence.{suffix(one.type)}", one.type, one)
        ones = builder.insert_element(x.type(ir.Undefined), one, cgutils.int32_t(0))
        ones = lanes.shuffle(builder, ones, ones, [0] * kind.count)
        return call(builder, f"llvm.fma.{suffix(x.type)}", x.type, x, ones, y)

    return _lanewise(a, b, operation)


@primitive
def select(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """``a if mask else b``, lane by lane."""
    kind, operands = _lanewise(a, b, lambda builder, kind, x, y: (x, y))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *operands(context, builder, signature, values[1:]))

    return kind.return_type(mask, a, b), emit


@primitive
def bits(typing: Any, mask: Any) -> Any:
    """A comparison of up to 64 lanes as a uint64, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.uint64(mask), emit


@primitive
def popcount(typing: Any, words: Any) -> Any:
    """The number of set bits in an integer, or in each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call(builder, f"llvm.ctpop.{suffix(values[0].type)}", values[0].type, values[0])

    return words(words), emit


@primitive
def trailing_zeros(typing: Any, word: Any) -> Any:
    """The place of the lowest set bit of a uint64, or 64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.uint64), emit
