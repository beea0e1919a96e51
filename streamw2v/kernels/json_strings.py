"""Unescaping JSON strings."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamw2v.batch import Bytes
from streamw2v.kernels.jit import helper, intrinsic
from streamw2v.kernels.masks import (
    BITS,
    BLOCK,
    BYTES,
    before,
    copy_bytes,
    count_bits,
    find,
    load_block,
    lowest,
    peek,
    store_block,
    within,
)

QUOTE, BACKSLASH, SPACE, ZERO, U = b'"\\ 0u'

_ESCAPES = np.full(256, -1, np.int64)
_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.full(256, -1, np.int64)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


@helper
def copy_string(data: Bytes, at: int, end: int, out: Bytes, to: int) -> tuple[int, int]:
    """Returns the index after the closing quote, or -1 if the string is not valid, and where its copy ends."""
    while True:
        if peek(data, at, end) != BACKSLASH:
            stop = find(data, at, end, QUOTE, BACKSLASH, SPACE)
            at, to = stop, copy_bytes(data, at, stop, out, to)
            if peek(data, at, end) != BACKSLASH:
                return (at + 1 if peek(data, at, end) == QUOTE else -1), to
        escape = peek(data, at + 1, end)
        if escape == U:
            size, to = _copy_escaped_block(data, at, end, out, to) if at + BLOCK <= len(data) else (0, to)
            if size:
                at += size
                continue
            code, at = _hex(data, at + 2, end), at + 6
            if code >> 10 == 0xD800 >> 10 and peek(data, at, end) == BACKSLASH:
                low = _hex(data, at + 2, end) if peek(data, at + 1, end) == U else -1
                if low >> 10 == 0xDC00 >> 10:
                    code, at = 0x10000 + ((code & 1023) << 10 | low & 1023), at + 6
        else:
            code, at = _ESCAPES[escape], at + 2
        if code < 0:
            return -1, to
        to = _encode(code if code else SPACE, out, to)


@helper
def _encode(code: int, out: Bytes, to: int) -> int:
    size = 1 if code < 0x80 else 2 if code < 0x800 else 3 if code < 0x10000 else 4
    for k in range(size - 1, 0, -1):
        out[to + k] = 0x80 | code & 63
        code >>= 6
    out[to] = code if size == 1 else (0xF00 >> size | code) & 255
    return to + size


@helper
def _hex(data: Bytes, at: int, end: int) -> int:
    code = 0
    for k in range(4):
        code = code << 4 | _HEX[peek(data, at + k, end)]
    return code


@helper
def _copy_escaped_block(data: Bytes, at: int, end: int, out: Bytes, to: int) -> tuple[int, int]:
    """A short cut for text in which each letter is escaped, as Python's `json` writes all but ASCII.

    It goes as far as there are only plain bytes and escapes of two or three bytes of UTF-8, within a block.
    Returns the size of that, and where its copy ends.
    """
    inside = before(min(end - at, BLOCK - 1))
    digits = inside & (within(data, at, ZERO, 10) | within(data, at, 65, 6) | within(data, at, 97, 6))
    zero, under_8 = within(data, at, ZERO, 1), within(data, at, ZERO, 8)
    is_ascii = zero >> 2 & zero >> 3 & under_8 >> 4
    is_surrogate = (within(data, at, 68, 1) | within(data, at, 100, 1)) >> 2 & ~under_8 >> 3
    slashes = within(data, at, BACKSLASH, 1)
    escapes = slashes & within(data, at, U, 1) >> 1 & digits >> 2 & digits >> 3 & digits >> 4 & digits >> 5
    escapes &= ~(is_ascii | is_surrogate)
    size = lowest(slashes & ~escapes | within(data, at, QUOTE, 1) | within(data, at, 0, SPACE) | ~inside)
    escapes &= before(size)
    two = escapes & zero >> 2 & under_8 >> 3
    three = escapes & ~two
    keep = before(size) & ~(two * 0b001111 | three * 0b001011)
    _pack_utf8(data, at, out, to, keep, three << 2, three << 4, two << 4, escapes << 5)
    return size, to + count_bits(keep)


@intrinsic
def _pack_utf8(
    _: Any, data: Any, at: Any, out: Any, to: Any, keep: Any, lead3: Any, mid3: Any, lead2: Any, last: Any
) -> Any:
    """Turn the hex digits in each of four masks into that byte of UTF-8, and write the bytes in `keep`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def each(byte: int) -> Any:
            return BYTES([byte] * BLOCK)

        block = load_block(context, builder, signature, arguments)
        keep, *places = (builder.bitcast(mask, BITS) for mask in arguments[4:])
        digit = builder.add(builder.and_(block, each(15)), builder.mul(builder.lshr(block, each(6)), each(9)))
        step_back = ir.VectorType(ir.IntType(32), BLOCK)([0, *range(BLOCK - 1)])
        pair = builder.or_(builder.shl(builder.shuffle_vector(digit, digit, step_back), each(4)), digit)
        high, low = builder.lshr(pair, each(2)), builder.and_(pair, each(63))
        for place, tag, bits in zip(places, (0xE0, 0x80, 0xC0, 0x80), (digit, high, high, low), strict=True):
            block = builder.select(place, builder.or_(bits, each(tag)), block)
        kind = ir.FunctionType(BYTES, [BYTES, BITS, BYTES])
        compress = cgutils.get_or_insert_function(
            builder.module, kind, "llvm.experimental.vector.compress.v64i8"
        )
        packed = builder.call(compress, [block, keep, BYTES(ir.Undefined)])
        store_block(context, builder, signature, arguments, packed)

    return types.void(data, types.int64, out, *[types.int64] * 6), emit
