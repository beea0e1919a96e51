"""Single machine instructions that numba has no word for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamw2v.batch import Floats
from streamw2v.kernels.jit import intrinsic, kernel

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_PAGE = 4096


def element_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of element `arguments[1]` in the flat data of the C-ordered array `arguments[0]`."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [context.cast(builder, arguments[1], signature.args[1], types.int64)])


def emit_prefetch(builder: Any, pointer: Any, to_write: bool) -> None:
    pointer = builder.bitcast(pointer, _I8.as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [pointer, _I32(int(to_write)), _I32(3), _I32(1)])  # into every level, as data


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading the cache line of `array.flat[index]`. An index out of bounds is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit_prefetch(builder, element_pointer(context, builder, signature, arguments), to_write=False)

    return types.void(array, index), emit


@intrinsic
def _rewrite(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.bitcast(element_pointer(context, builder, signature, arguments), _I32.as_pointer())
        builder.cmpxchg(pointer, _I32(1), _I32(1), "monotonic")  # LLVM would turn adding 0 into a mere read

    return types.void(array, index), emit


@kernel
def touch(rows: Floats) -> None:
    """Have the system map the pages of `rows`, without disturbing a thread that is writing to them."""
    for at in range(0, rows.size, _PAGE // 4):
        _rewrite(rows, at)


@intrinsic
def load_word(_: Any, data: Any, index: Any) -> Any:
    """The eight bytes from `data[index]` on, as a uint64. The caller checks that all eight exist."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, signature, arguments)
        return builder.load(builder.bitcast(pointer, _I64.as_pointer()), align=1)

    return types.uint64(data, index), emit
