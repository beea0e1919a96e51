"""Checking JSON records and copying one field out of each. Helpers return -1 for what is not JSON."""

import numpy as np

from streamw2v.batch import Bytes, Offsets
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.json_strings import copy_string
from streamw2v.kernels.lines import after_bom
from streamw2v.kernels.masks import copy_bytes, peek
from streamw2v.kernels.verdicts import GOOD, INVALID_JSON, LISTED, MISSING_FIELD, WRONG_TYPE

QUOTE, COMMA, COLON, DOT, MINUS, PLUS, ZERO, SPACE = b'",:.-+0 '
OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST = b"{}[]"
E, N = b"en"

# Python's json module writes the last three, so files hold them.
_WORDS = np.frombuffer(b"true false null NaN Infinity -Infinity ", np.uint8)


@kernel
def copy_json_field(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    path: Bytes,
    rules: Bytes,
    verdicts: Bytes,
    stack: Offsets,
    out: Bytes,
    bounds: Offsets,
) -> None:
    """Write the value at the dotted `path` of each record to `out[bounds[record]:bounds[record + 1]]`.

    A list's items get zero bytes between them, and the rule LISTED. `out` needs the records' size and a
    block. `stack` is scratch, and its length limits the nesting.
    """
    for record in range(len(starts)):
        to = bounds[record]
        if verdicts[record] == GOOD:
            start = after_bom(data, starts[record], ends[record])
            verdict, listed, end = _parse(data, start, ends[record], path, stack, out, to)
            verdicts[record] = verdict
            if verdict == GOOD:
                to = end
                if listed:
                    rules[record] = LISTED
        bounds[record + 1] = to


@helper
def _parse(
    data: Bytes, at: int, end: int, path: Bytes, stack: Offsets, out: Bytes, start: int
) -> tuple[int, bool, int]:
    """Returns the verdict, whether the field is a list, and where its copy ends."""
    verdict, listed, to = MISSING_FIELD, False, start
    depth = 0
    matched = 0  # how much of `path` leads to the next value, or -1 if it is off the path
    found, item = len(path) + 1, len(path) + 2  # `matched` for the field itself, and for an item of it
    # `stack[depth]` is that number for the enclosing container, doubled, plus one if it is an object.
    is_key = False
    while True:
        at = _skip_space(data, at, end)
        byte = peek(data, at, end)
        if is_key:
            if byte != QUOTE:
                break
        elif matched == found:
            listed, to = byte == OPEN_LIST, start
            verdict = GOOD if listed or byte == QUOTE else MISSING_FIELD if byte == N else WRONG_TYPE
        elif matched == item and byte != QUOTE and byte != MINUS and not ZERO <= byte <= ZERO + 9:
            verdict = WRONG_TYPE

        if byte == QUOTE:
            at, written = copy_string(data, at + 1, end, out, to)
            if at < 0:
                break
            if is_key:
                matched, is_key = _follow(path, stack[depth] >> 1, out, to, written), False
                at = _skip_space(data, at, end)
                if peek(data, at, end) != COLON:
                    break
                at += 1
                continue
            if matched >= found:
                to = written
        elif byte == OPEN_OBJECT or byte == OPEN_LIST:  # noqa: SIM109 (numba compiles `in` slowly)
            depth += 1
            if depth == len(stack):
                break
            is_key = byte == OPEN_OBJECT
            matched = matched if is_key else item if matched == found else -1
            stack[depth] = 2 * matched + is_key
            at = _skip_space(data, at + 1, end)
            if peek(data, at, end) != (CLOSE_OBJECT if is_key else CLOSE_LIST):
                continue
        else:
            first, at = at, _skip_scalar(data, at, end)
            if at < 0:
                break
            if matched == item:
                if _skip_digits(data, first + (byte == MINUS), end) != at:
                    verdict = WRONG_TYPE
                to = copy_bytes(data, first, at, out, to)

        at = _skip_space(data, at, end)
        while depth and peek(data, at, end) == (CLOSE_OBJECT if stack[depth] & 1 else CLOSE_LIST):
            at, depth = _skip_space(data, at + 1, end), depth - 1
        if depth == 0 and at == end:
            return verdict, listed, to
        if depth == 0 or peek(data, at, end) != COMMA:
            break
        at, matched, is_key = at + 1, stack[depth] >> 1, stack[depth] & 1 == 1
        if matched == item:
            out[to] = 0
            to += 1
    return INVALID_JSON, False, start


@helper
def _follow(path: Bytes, matched: int, key: Bytes, start: int, end: int) -> int:
    """How much of `path` is matched after a key, which may itself hold dots."""
    after = matched + end - start
    if matched < 0 or after > len(path) or (after < len(path) and path[after] != DOT):
        return -1
    for k in range(end - start):
        if key[start + k] != path[matched + k]:
            return -1
    return after + 1


@helper
def _skip_scalar(data: Bytes, at: int, end: int) -> int:
    digits = at + (peek(data, at, end) == MINUS)
    after = _skip_digits(data, digits, end)
    if after < 0:
        return _skip_word(data, at, end)
    if data[digits] == ZERO and after > digits + 1:
        return -1
    if peek(data, after, end) == DOT:
        after = _skip_digits(data, after + 1, end)
    if after >= 0 and peek(data, after, end) | 32 == E:
        sign = peek(data, after + 1, end)
        after = _skip_digits(data, after + 1 + ((sign == PLUS) | (sign == MINUS)), end)
    return after


@helper
def _skip_word(data: Bytes, at: int, end: int) -> int:
    size, alike = 0, True
    for k in range(len(_WORDS)):
        if _WORDS[k] != SPACE:
            alike &= _WORDS[k] == peek(data, at + size, end)
            size += 1
        elif alike:
            return at + size
        else:
            size, alike = 0, True
    return -1


@helper
def _skip_digits(data: Bytes, start: int, end: int) -> int:
    at = start
    while ZERO <= peek(data, at, end) <= ZERO + 9:
        at += 1
    return at if at > start else -1


@helper
def _skip_space(data: Bytes, at: int, end: int) -> int:
    while True:
        byte = peek(data, at, end)
        if byte > SPACE or not (byte == SPACE) | (byte == 9) | (byte == 10) | (byte == 13):
            return at
        at += 1
