"""Tokenising: `spell` writes each record's tokens with zero bytes between them, and `split` finds them."""

import numpy as np

from streamw2v.batch import Bytes, Offsets
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.masks import (
    BLOCK,
    copy_block,
    copy_bytes,
    count_bits,
    lowest,
    store_word,
    within,
    without_lowest,
)
from streamw2v.kernels.memory import load_word
from streamw2v.kernels.verdicts import GOOD, INVALID_UTF8, NOT_NFC, TEXT, TOKENS, UNSEGMENTED, VERBATIM

# `table[rule, code point]` is zero until it is filled in. Its lowest four bits are the character's kind:
GAP, LETTER, MARK, JOINER, ZWJ, EMOJI, FLAG, MODIFIER, IGNORED, FORBIDDEN = range(1, 11)
# NFC may change an ACCENT after a BASE, a SECOND after a FIRST, and what is UNSTABLE after anything.
ACCENT, SECOND, BASE, FIRST, UNSTABLE = (1 << bit for bit in range(4, 9))
CAPITAL_SIGMA = 1 << 9
UNSPACED = 1 << 10  # of a script that is written without spaces
SYLLABLE = 1 << 11  # and worth two letters
# From these bits on come the size of its spelling in a token, and that spelling as UTF-8.
SIZE, SPELLING = 12, 15

_LONG_RUN = 10  # letters; the words of segmented Chinese, Japanese or Thai are shorter on average
_UNKNOWN = 255
_APOSTROPHE = 39


@kernel
def spell(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    rules: Bytes,
    verdicts: Bytes,
    table: Offsets,
    out: Bytes,
    bounds: Offsets,
    first: int,
) -> int:
    """Write the tokens of each record from `first` on to `out[bounds[record]:bounds[record + 1]]`.

    `out` needs twice the records' size, a byte for each, and two blocks. Returns how many records are done:
    it stops at one with a character that `table` lacks.
    """
    for record in range(first, len(starts)):
        to = bounds[record]
        if verdicts[record] == GOOD:
            verdict, to = _spell_record(data, starts[record], ends[record], rules[record], table, out, to)
            if verdict == _UNKNOWN:
                return record
            verdicts[record] = verdict
        out[to] = 0
        bounds[record + 1] = to + 1
    return len(starts)


@helper
def _spell_record(
    data: Bytes, at: int, end: int, rule: int, table: Offsets, out: Bytes, start: int
) -> tuple[int, int]:
    """Returns the record's verdict and where its tokens end."""
    if rule == VERBATIM:
        return GOOD, copy_bytes(data, at, end, out, start)

    to, token = start, GAP  # the kind of the token being written
    held = 0  # bytes of a joiner, which stays only if the token goes on
    previous = clashes = 0
    sigma_end = run_end = -1
    runs = run_bytes = run_letters = 0
    while at < end:
        if token <= LETTER and held == 0 and to != sigma_end:
            # Two short cuts take nearly all text. Whatever they leave goes the long way, below.
            size = _copy_ascii(data, at, end, rule, out, to) if _is_ascii_ahead(data, at) else 0
            if size:
                at, to, previous = at + size, to + size, 0
                token = LETTER if out[np.uint64(to - 1)] else GAP
                continue
            first = at
            at, to, token, previous = _copy_plain(data, at, end, table[rule], out, to, token, previous)
            if at > first:
                continue

        code, size = _decode(data, at, end)
        at += size
        character = table[rule, code]
        kind = character & 15
        if size == 0 or kind == FORBIDDEN:
            return INVALID_UTF8, start
        if character == 0:
            return _UNKNOWN, start
        clashes, previous = clashes | _clash(previous, character), character
        if kind == IGNORED:
            continue
        if not _extends(token, held, kind):
            to = _end_token(out, to - held, sigma_end)
            token = kind if kind == LETTER or EMOJI <= kind <= FLAG else GAP
        elif token == FLAG:
            token = EMOJI
        elif character & CAPITAL_SIGMA:
            sigma_end = to + 2
        size = 0 if token == GAP else character >> SIZE & 7
        held = size if JOINER <= kind <= ZWJ else 0
        if character & UNSPACED and size:
            runs += to != run_end
            run_end, run_bytes = to + size, run_bytes + size
            run_letters += 2 if character & SYLLABLE else kind == LETTER
        store_word(out, to, character >> SPELLING)
        to += size

    to = _end_token(out, to - held, sigma_end) - 1
    mostly_runs = runs > 0 and 4 * run_bytes > 3 * (to - start)  # such letters take three bytes each
    if clashes:
        return NOT_NFC, to
    return UNSEGMENTED if mostly_runs and run_letters >= _LONG_RUN * runs else GOOD, to


@helper
def _extends(token: int, held: int, kind: int) -> bool:
    """Whether a character of this kind belongs to the token being written."""
    if token == GAP:
        return False
    if token == LETTER:
        return LETTER <= kind <= MARK or (JOINER <= kind <= ZWJ and held == 0)
    if held:
        return kind == EMOJI
    return (kind == MARK) | (kind == MODIFIER) | (kind == ZWJ) | (token == kind == FLAG)


@helper
def _end_token(out: Bytes, to: int, sigma_end: int) -> int:
    if to == sigma_end:
        out[to - 1] = 0x82  # the last byte of a final sigma
    out[np.uint64(to)] = 0
    return to + 1


@helper
def _clash(previous: int, character: int) -> int:
    return character & (UNSTABLE | previous >> 2 & (ACCENT | SECOND))


@helper
def _copy_plain(
    data: Bytes, at: int, end: int, table: Offsets, out: Bytes, to: int, token: int, previous: int
) -> tuple[int, int, int, int]:
    """Spell letters, marks and gaps until something else comes, or ASCII. Returns what that changes."""
    while at < end:
        code, size = _decode(data, at, end)
        character = table[np.uint64(code)]
        kind = character & 15
        unusual = _clash(previous, character) | character & (CAPITAL_SIGMA | UNSPACED)
        if size == 0 or not GAP <= kind <= MARK or unusual:
            break
        token = token if kind == MARK else kind
        store_word(out, to, character >> SPELLING if token == LETTER else 0)
        at, to, previous = at + size, to + (character >> SIZE & 7), character
        if size == 1 and _is_ascii_ahead(data, at):
            break
    return at, to, token, previous


@helper
def _is_ascii_ahead(data: Bytes, at: int) -> bool:
    return at + BLOCK <= len(data) and load_word(data, at) & np.uint64(0x80808080) == 0


@helper
def _copy_ascii(data: Bytes, at: int, end: int, rule: int, out: Bytes, to: int) -> int:
    """Spell up to a block of characters that need no context, and return how many."""
    special, keep, capitals = within(data, at, 128, 128), -1, 0
    if rule == TEXT:
        capitals = within(data, at, 65, 26)
        keep = capitals | within(data, at, 97, 26) | within(data, at, 48, 10) | within(data, at, 95, 1)
        special |= within(data, at, 0, 1) | within(data, at, _APOSTROPHE, 1)
    elif rule == TOKENS:
        keep = ~(within(data, at, 9, 5) | within(data, at, 28, 5))
        special |= within(data, at, 0, 1)
    copy_block(data, at, out, to, keep, capitals)
    if special == 0 and at + BLOCK <= end:
        return BLOCK  # as a branch, this lets the next block start before the masks are ready
    size: int = lowest(special)
    return size if size < end - at else end - at


@helper
def _decode(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The code point at `at` and its size in bytes, which is 0 if it is not valid UTF-8."""
    lead: int = np.int64(data[np.uint64(at)])  # type: ignore[assignment]
    if lead < 0x80:
        code, size, valid = lead, 1, True
    elif lead < 0xE0:
        code, size = (lead - 0xC0) << 6 | _payload(data, at + 1, end), 2
        valid = code >= 0x80
    elif lead < 0xF0:
        code, size = (lead - 0xE0) << 12 | _payload(data, at + 1, end) << 6 | _payload(data, at + 2, end), 3
        valid = code >= 0x800 and code >> 11 != 0xD800 >> 11
    else:
        code = (lead - 0xF0) << 18 | _payload(data, at + 1, end) << 12 | _payload(data, at + 2, end) << 6
        code, size = code | _payload(data, at + 3, end), 4
        valid = 0x10000 <= code <= 0x10FFFF
    return (code, size) if valid else (0, 0)


@helper
def _payload(data: Bytes, at: int, end: int) -> int:
    """The six bits of a continuation byte, or -1, which makes the whole code point negative."""
    bits = np.int64(data[np.uint64(at)]) ^ 0x80 if at < end else 64
    return bits if bits < 64 else -1  # type: ignore[return-value]


@kernel
def split(spelled: Bytes, bounds: Offsets, starts: Offsets, ends: Offsets, offsets: Offsets) -> int:
    """Find the runs of non-zero bytes, and the first one of each record. Returns the longest run's size.

    `spelled` must go on for a block past the last bound; `starts` and `ends` need a block of spare room.
    """
    started = ended = record = carry = 0
    for at in range(0, bounds[-1] + 1, BLOCK):
        inside = ~within(spelled, at, 0, 1)
        after_inside = inside << 1 | carry
        carry = inside >> 63 & 1
        firsts = inside & ~after_inside
        while record < len(bounds) and bounds[record] < at + BLOCK:
            offsets[record] = started + count_bits(firsts & ~(-1 << (bounds[record] - at)))
            record += 1
        started = _write_indexes(firsts, at, starts, started)
        ended = _write_indexes(after_inside & ~inside, at, ends, ended)
    longest = 0
    for token in range(offsets[-1]):
        size = ends[token] - starts[token]
        longest = size if size > longest else longest
    return longest


@helper
def _write_indexes(mask: int, at: int, out: Offsets, to: int) -> int:
    """Append the set bits' indexes. Writing 16 at a time, spare ones too, saves a mispredicted branch."""
    end: int = to + count_bits(mask)
    while to < end:
        for k in range(16):
            out[np.uint64(to + k)] = at + lowest(mask)
            mask = without_lowest(mask)
        to += 16
    return end
