"""Looking at 64 bytes at once. A mask is an int64 whose bit `k` stands for the byte at `at + k`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamw2v.batch import Bytes, Offsets
from streamw2v.kernels.jit import helper, intrinsic
from streamw2v.kernels.memory import element_pointer

BLOCK = 64

_I8, _I64 = ir.IntType(8), ir.IntType(64)
BYTES, BITS = ir.VectorType(_I8, BLOCK), ir.VectorType(ir.IntType(1), BLOCK)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any, size: int) -> Any:
    """The address of `size` bytes from `arguments[0][arguments[1]]` on, checked if numba checks bounds."""
    if context.enable_boundscheck:
        length = context.make_array(signature.args[0])(context, builder, arguments[0]).nitems
        cgutils.do_boundscheck(context, builder, builder.add(arguments[1], _I64(size - 1)), length)
    return builder.bitcast(element_pointer(context, builder, signature, arguments), kind.as_pointer())


def load_block(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """For an intrinsic whose arguments begin `data, at`."""
    return builder.load(_pointer(context, builder, signature, arguments, BYTES, BLOCK), align=1)


def store_block(context: Any, builder: Any, signature: Any, arguments: Any, block: Any) -> None:
    """For an intrinsic whose arguments begin `data, at, out, to`."""
    target = _pointer(context, builder, types.void(*signature.args[2:]), arguments[2:], BYTES, BLOCK)
    builder.store(block, target, align=1)


def _repeat(builder: Any, byte: Any) -> Any:
    first = builder.insert_element(BYTES(None), builder.trunc(byte, _I8), _I64(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), BLOCK)(None))


@intrinsic
def within(_: Any, data: Any, at: Any, first: Any, count: Any) -> Any:
    """The mask of the bytes whose value is in `range(first, first + count)`. All 64 must exist."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = load_block(context, builder, signature, arguments)
        shifted = builder.sub(block, _repeat(builder, arguments[2]))
        return builder.bitcast(builder.icmp_unsigned("<", shifted, _repeat(builder, arguments[3])), _I64)

    return types.int64(data, types.int64, types.int64, types.int64), emit


@intrinsic
def copy_block(_: Any, data: Any, at: Any, out: Any, to: Any, keep: Any, lower: Any) -> Any:
    """Copy 64 bytes to `out[to:]`, zeroing those not in `keep` and lower-casing those in `lower`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        block = load_block(context, builder, signature, arguments)
        keep, lower = (builder.bitcast(mask, BITS) for mask in arguments[4:])
        block = builder.select(lower, builder.or_(block, BYTES([32] * BLOCK)), block)
        store_block(context, builder, signature, arguments, builder.select(keep, block, BYTES(None)))

    return types.void(data, types.int64, out, types.int64, types.int64, types.int64), emit


@intrinsic
def store_word(_: Any, out: Any, to: Any, word: Any) -> Any:
    """Write the eight bytes of an int64 to `out[to:]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, _I64, 8), align=1)

    return types.void(out, types.int64, types.int64), emit


@intrinsic
def lowest(_: Any, mask: Any) -> Any:
    """The index of the lowest set bit, or 64 if there is none."""
    return types.int64(types.int64), lambda _, builder, __, masks: builder.cttz(masks[0], cgutils.false_bit)


@intrinsic
def without_lowest(_: Any, mask: Any) -> Any:
    """`mask & (mask - 1)`, which numba leaves undefined for the top bit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.and_(arguments[0], builder.sub(arguments[0], _I64(1)))

    return types.int64(types.int64), emit


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, masks: builder.ctpop(masks[0])


@helper
def before(index: int) -> int:
    """The mask of the bits below `index`, which is less than 64."""
    return ~(-1 << index)


@helper
def write_indexes(mask: int, at: int, out: Offsets, to: int, group: int) -> int:
    """Append the set bits' indexes. Writing a `group` at a time, spare ones too, saves a mispredicted branch."""
    end: int = to + count_bits(mask)
    while True:
        for k in range(group):
            out[np.uint64(to + k)] = at + lowest(mask)
            mask = without_lowest(mask)
        to += group
        if to >= end:
            return end


@helper
def find(data: Bytes, at: int, end: int, one: int, other: int, below: int) -> int:
    """The index of the first byte of `data[at:end]` that is `one`, `other` or less than `below`, or `end`."""
    while at < end:
        if at + BLOCK <= len(data):
            found = within(data, at, one, 1) | within(data, at, other, 1) | within(data, at, 0, below)
            at += lowest(found)
            if found:
                break
        elif data[at] == one or data[at] == other or data[at] < below:
            break
        else:
            at += 1
    return at if at < end else end


@helper
def copy_bytes(data: Bytes, at: int, end: int, out: Bytes, to: int) -> int:
    """Copy `data[at:end]`, and perhaps up to a block more. Returns where the copy ends."""
    copied = to + end - at
    while at < end:
        if at + BLOCK <= len(data):
            copy_block(data, at, out, to, -1, 0)
            at, to = at + BLOCK, to + BLOCK
        else:
            out[to] = data[at]
            at, to = at + 1, to + 1
    return copied


@helper
def peek(data: Bytes, at: int, end: int) -> int:
    """The byte at `at`, or 0 from `end` on."""
    return np.int64(data[np.uint64(at)]) if at < end else 0  # type: ignore[return-value]
