"""Tokenising: `spell` writes each record's tokens with zero bytes between them, and `split` finds them."""

import numpy as np
from numpy import uint64 as u  # numba tests a signed index for wrap-around at each use

from streamw2v.batch import Bytes, Offsets
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.masks import (
    BLOCK,
    before,
    copy_block,
    copy_bytes,
    count_bits,
    lowest,
    store_word,
    within,
    without_lowest,
    write_indexes,
)
from streamw2v.kernels.utf8 import decode, wide_characters
from streamw2v.kernels.verdicts import GOOD, INVALID_UTF8, NOT_NFC, TEXT, TOKENS, UNSEGMENTED, VERBATIM

# `table[rule, code point]` is zero until it is filled in. Its lowest four bits are the character's kind:
GAP, LETTER, MARK, JOINER, ZWJ, EMOJI, FLAG, MODIFIER, IGNORED, FORBIDDEN = range(1, 11)
# NFC may change an ACCENT after a BASE, a SECOND after a FIRST, and what is UNSTABLE after anything.
ACCENT, SECOND, BASE, FIRST, UNSTABLE = (1 << bit for bit in range(4, 9))
PLAIN = 1 << 9  # a letter or mark that needs no special care, and whose spelling has its own size
UNSPACED = 1 << 10  # of a script that is written without spaces
SYLLABLE = 1 << 11  # and worth two letters
# From these bits on come the size of its spelling in a token, and that spelling as UTF-8.
SIZE, SPELLING = 12, 15

_LONG_RUN = 10  # letters; the words of segmented Chinese, Japanese or Thai are shorter on average
_UNKNOWN = 255
_APOSTROPHE, _CAPITAL_SIGMA = map(ord, "'Σ")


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
    sigma_end = run_end = -2
    runs = run_bytes = run_letters = 0
    while at < end:
        # A short cut takes nearly all text. The character that stops it goes the long way, below.
        in_run = to <= run_end + 1  # of a script that it cannot take
        if token <= LETTER and held == 0 and to != sigma_end and not in_run and at + BLOCK <= len(data):
            size, previous = _copy_plain(data, at, end, rule, table[rule], out, to, token, previous)
            if size:
                at, to = at + size, to + size
                token = LETTER if out[u(to - 1)] else GAP
                if size >= BLOCK - 3 or at == end:  # the block ended, perhaps within a character
                    continue

        code, size = decode(data, at, end)
        at += size
        character = table[rule, code]
        kind = character & 15
        if size == 0 or kind == FORBIDDEN:
            return INVALID_UTF8, start
        if character == 0:
            return _UNKNOWN, start
        clashes, previous = clashes | character & (UNSTABLE | _clashing(previous)), character
        if kind == IGNORED:
            continue
        if not _extends(token, held, kind):
            to = _end_token(out, to - held, sigma_end)
            token = kind if kind == LETTER or EMOJI <= kind <= FLAG else GAP
        elif token == FLAG:
            token = EMOJI
        elif code == _CAPITAL_SIGMA and rule == TEXT:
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
    out[u(to)] = 0
    return to + 1


@helper
def _clashing(previous: int) -> int:
    """The flags by which NFC may change a character that follows this one."""
    return previous >> 2 & (ACCENT | SECOND)


@helper
def _copy_plain(
    data: Bytes, at: int, end: int, rule: int, table: Offsets, out: Bytes, to: int, token: int, previous: int
) -> tuple[int, int]:
    """Spell up to a block of ASCII and plain characters. Returns their size, and what `previous` then is."""
    wide, special, keep, capitals = within(data, at, 128, 128), 0, -1, 0
    if rule == TEXT:
        capitals = within(data, at, 65, 26)
        keep = wide | capitals | within(data, at, 97, 26) | within(data, at, 48, 10) | within(data, at, 95, 1)
        special = within(data, at, 0, 1) | within(data, at, _APOSTROPHE, 1)
    elif rule == TOKENS:
        keep = ~(within(data, at, 9, 5) | within(data, at, 28, 5))
        special = within(data, at, 0, 1)
    copy_block(data, at, out, to, keep, capitals)
    if special | wide == 0 and at + BLOCK <= end:
        return BLOCK, 0  # as a branch, this lets the next block start before the masks are ready
    size = min(lowest(special), end - at, BLOCK - 1)
    if wide & before(size) == 0:
        return size, 0 if size else previous

    leads, size = wide_characters(data, at, size)
    after_gap = ~(keep << 1 | (token == LETTER))
    while leads:
        k = lowest(leads)
        character = _respell(data, at + k, table, out, to + k)
        # A mark after a gap is dropped. Of LETTER and MARK, only the latter is odd.
        if (character ^ PLAIN) & (PLAIN | _clashing(previous) | after_gap >> k & 1):
            size = k
            break
        leads, previous = without_lowest(leads), character
    return size, 0 if size and data[u(at + size - 1)] < 128 else previous


@helper
def _respell(data: Bytes, at: int, table: Offsets, out: Bytes, to: int) -> int:
    """Look up a valid character of two or three bytes, and write that many bytes of its spelling."""
    lead, second = np.int64(data[u(at)]), np.int64(data[u(at + 1)])
    if lead < 0xE0:
        character: int = table[u(((lead - 0xC0) << 6) + second - 0x80)]
    else:
        third = np.int64(data[u(at + 2)])
        character = table[u(((lead - 0xE0) << 12) + ((second - 0x80) << 6) + third - 0x80)]
        out[u(to + 2)] = character >> (SPELLING + 16)
    out[u(to)], out[u(to + 1)] = character >> SPELLING, character >> (SPELLING + 8)
    return character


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
            offsets[record] = started + count_bits(firsts & before(bounds[record] - at))
            record += 1
        started = write_indexes(firsts, at, starts, started, 16)
        ended = write_indexes(after_inside & ~inside, at, ends, ended, 16)
    longest = 0
    for token in range(offsets[-1]):
        size = ends[token] - starts[token]
        longest = size if size > longest else longest
    return longest
