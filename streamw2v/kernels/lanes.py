"""Sixteen float32 lanes as one numba value, with +, -, * and /.

The code is portable LLVM, which splits a value into as many registers as the CPU needs.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from streamw2v.kernels.jit import intrinsic
from streamw2v.kernels.memory import element_pointer

LANES = 16
FLOAT, INT = ir.FloatType(), ir.IntType(32)
VECTOR = ir.VectorType(FLOAT, LANES)
_FAST = ("contract", "nsz", "nnan")


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


lanes = LanesType()
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def emit_call(builder: Any, name: str, *values: Any) -> Any:
    """Call the element-wise LLVM function `name` on vectors of any one width."""
    kind = values[0].type
    signature = ir.FunctionType(kind, [kind] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f32")
    return builder.call(function, values, fastmath=_FAST)


def emit_shuffle(builder: Any, left: Any, right: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(INT, len(order)), list(order)))


def emit_splat(builder: Any, number: Any, width: int = LANES) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(FLOAT, width), None), number, INT(0))
    return emit_shuffle(builder, first, first, [0] * width)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    return value if kind == lanes else emit_splat(builder, context.cast(builder, value, kind, types.float32))


def _elementwise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """An operation on two values, of which a plain number stands for itself in every lane."""

    def operation(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            typed = zip(arguments, signature.args, strict=True)
            return emit(builder, *(_as_lanes(context, builder, value, kind) for value, kind in typed))

        return lanes(left, right), build

    return intrinsic(operation)


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    operation = _elementwise(lambda builder, *values: getattr(builder, instruction)(*values, flags=_FAST))

    def implementation(left, right):  # type: ignore[no-untyped-def]
        if lanes in (left, right):
            return lambda left, right: operation(left, right)
        return None

    overload(symbol, inline="always")(implementation)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")

minimum = _elementwise(lambda builder, *values: emit_call(builder, "minnum", *values))
maximum = _elementwise(lambda builder, *values: emit_call(builder, "maxnum", *values))


@intrinsic
def ones(_: Any, bits: Any) -> Any:
    """1 in the lanes whose bit is set, and 0 in the rest."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.bitcast(
            builder.trunc(arguments[0], ir.IntType(LANES)), ir.VectorType(ir.IntType(1), LANES)
        )
        return builder.select(mask, ir.Constant(VECTOR, [1.0] * LANES), ir.Constant(VECTOR, None))

    return lanes(types.int64), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = element_pointer(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(pointer, VECTOR.as_pointer()), align=4)

    return types.void(array, index, value), emit


@intrinsic
def matches(_: Any, array: Any, index: Any, value: Any, count: Any) -> Any:
    """How many of the first `count` of the sixteen int32 from `array.flat[index]` on are `value`."""
    integers = ir.VectorType(INT, LANES)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.bitcast(
            element_pointer(context, builder, signature, arguments), integers.as_pointer()
        )
        value, count = (
            builder.bitcast(emit_splat(builder, builder.bitcast(n, FLOAT)), integers) for n in arguments[2:]
        )
        found = builder.and_(
            builder.icmp_signed("==", builder.load(pointer, align=4), value),
            builder.icmp_signed("<", ir.Constant(integers, list(range(LANES))), count),
        )
        return builder.zext(builder.ctpop(builder.bitcast(found, ir.IntType(LANES))), ir.IntType(64))

    return types.int64(array, index, types.int32, types.int32), emit


@intrinsic
def lane(_: Any, value: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.float32(value, index), emit


@intrinsic
def half_sums(_: Any, value: Any) -> Any:
    """The sums of the first and of the last eight lanes."""
    pair = types.UniTuple(types.float32, 2)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = arguments[0]
        for distance in (4, 2, 1):
            total = builder.fadd(
                total, emit_shuffle(builder, total, total, [i ^ distance for i in range(LANES)])
            )
        return context.make_tuple(builder, pair, [builder.extract_element(total, INT(i)) for i in (0, 8)])

    return pair(value), emit


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The sixteen numbers from `array.flat[index]` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, signature, arguments)
        return builder.load(builder.bitcast(pointer, VECTOR.as_pointer()), align=4)

    return lanes(array, index), emit
