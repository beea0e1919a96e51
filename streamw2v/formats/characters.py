"""What the tokenising kernel knows of each Unicode character, worked out a page at a time as text calls for it."""

import unicodedata
from functools import partial

import numpy as np

from streamw2v.kernels import words

TABLE = np.zeros((0x110000, 4), np.int64)

_PAGE = 256
_nfc, _nfd = partial(unicodedata.normalize, "NFC"), partial(unicodedata.normalize, "NFD")

_KINDS = {
    **dict.fromkeys("'’·׳״\u200c", words.JOINER),
    "\u200d": words.ZWJ,
    "\u200b": words.GAP,
}
_RESPELLED = {"İ": "i", "’": "'"}  # `lower` would leave a combining dot on the i

Ranges = tuple[tuple[int, int], ...]
_FLAGS = ((0x1F1E6, 0x1F1FF),)
_MODIFIERS = ((0x1F3FB, 0x1F3FF), (0xE0020, 0xE007F))  # skin tones, and the tags of regional flags
_SYMBOLS = ((0x2194, 0x21AA), (0x231A, 0x23FF), (0x2600, 0x27BF), (0x2B00, 0x2B55))
_PICTURES = ((0x1F000, 0x1FAFF),)  # assigned or not: emoji are often newer than Python's tables
_SYLLABLES = ((0x3005, 0x3007), (0x3040, 0x309F), (0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
_UNSPACED = ((0xE00, 0xEFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x30A0, 0x30FF), *_SYLLABLES)
# Only these accents and Hangul letters compose with characters of other pages.
_ROAMING = ((0x300, 0x345), (0x1161, 0x11C2))


def learn_page(code: int) -> None:
    """Fill in the rows around that of `code`."""
    first = code - code % _PAGE
    characters = [chr(code) for code in range(first, first + _PAGE)]
    pairs = [pair for character in characters if (pair := _composed_of(character))]
    bases = {base for base, _ in pairs}
    accents = {accent for _, accent in pairs}
    rows = np.array([_row(character, bases, accents) for character in characters])
    page = TABLE[first : first + _PAGE]
    page[:, 1:] = rows[:, 1:]
    page[:, words.TRAITS] = rows[
        :, words.TRAITS
    ]  # last, since a kernel on another thread takes it for "ready"


def kind_of(character: str) -> int:
    """The part that a character plays in raw text."""
    category = unicodedata.category(character)
    if character in _KINDS:
        return _KINDS[character]
    if category[0] in "LN" or category == "Pc":
        return words.LETTER
    if category[0] == "M":
        return words.MARK
    if _among(character, _FLAGS):
        return words.FLAG
    if _among(character, _MODIFIERS):
        return words.MODIFIER
    if _among(character, _PICTURES) or (_among(character, _SYMBOLS) and category[0] == "S"):
        return words.EMOJI
    return words.IGNORED if category == "Cf" else words.GAP


def _row(character: str, bases: set[str], accents: set[str]) -> tuple[int, int, int, int]:
    composed, root = _nfc(character), _nfd(character)[0]
    # NFC takes a few letters apart, among them common ones of Hindi and Bengali. The table spells those out.
    expands = len(composed) == 2 and unicodedata.category(character) == "Lo" and character < "\u1000"
    unstable = (composed != character and not expands) or _among(character, _ROAMING)
    composed = composed if expands else character
    order = unicodedata.combining(composed[-1])
    traits = (
        kind_of(character)
        | words.WHITE * character.isspace()
        | words.BASE * (expands or character in bases or root in bases)
        | words.ACCENT * (root in accents)
        | words.UNSTABLE * unstable
        | words.ORDERED * (order > 0)
        | words.CAPITAL_SIGMA * (character == "Σ")
        | words.UNSPACED * _among(character, _UNSPACED)
        | words.SYLLABLE * _among(character, _SYLLABLES)
    )
    return traits, _spelling(_RESPELLED.get(composed, composed.lower())), _spelling(composed), order


def _composed_of(character: str) -> tuple[str, str] | None:
    """The two characters that NFC joins into this one."""
    parts = unicodedata.decomposition(character).split()
    if len(parts) != 2 or parts[0].startswith("<") or _nfc(character) != character:
        return None
    return chr(int(parts[0], 16)), chr(int(parts[1], 16))


def _spelling(text: str) -> int:
    encoded = text.encode()
    return int.from_bytes(encoded, "little") | len(encoded) << 56


def _among(character: str, ranges: Ranges) -> bool:
    code = ord(character)
    return code >= ranges[0][0] and any(first <= code <= last for first, last in ranges)
