"""What the tokenising kernel knows of each Unicode character, worked out when a text first holds it."""

import unicodedata
from functools import cache, partial

import numpy as np

from streamw2v.kernels import words
from streamw2v.kernels.verdicts import LISTED, TEXT, TOKENS

TABLE = np.zeros((len((TEXT, TOKENS, LISTED)), 0x110000), np.int64)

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


def learn_characters(text: str) -> None:
    for character in set(text):
        if not TABLE[LISTED, ord(character)]:
            TABLE[:, ord(character)] = _entries(character)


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


def _entries(character: str) -> tuple[int, int, int]:
    """Under the rules TEXT, TOKENS and LISTED."""
    if character == "\0":  # in a file it is the sign of UTF-16, and in a list it parts the tokens
        return words.FORBIDDEN, words.FORBIDDEN, words.GAP
    bases, accents = _composing(ord(character) // _PAGE)
    composed, root = _nfc(character), _nfd(character)[0]
    # NFC takes a few letters apart, among them common ones of Hindi and Bengali. The table spells those out.
    expands = len(composed) == 2 and unicodedata.category(character) == "Lo" and character < "\u1000"
    unstable = (composed != character and not expands) or _among(character, _ROAMING)
    composed = composed if expands else character
    normalising = (
        words.BASE * (composed[-1] in bases or root in bases)
        | words.ACCENT * (root in accents)
        | words.FIRST * bool(unicodedata.combining(_nfd(character)[-1]))
        | words.SECOND * bool(unicodedata.combining(root))
        | words.UNSTABLE * unstable
    )
    script = words.UNSPACED * _among(character, _UNSPACED) | words.SYLLABLE * _among(character, _SYLLABLES)
    return (
        _entry(
            character, _RESPELLED.get(composed, composed.lower()), kind_of(character), normalising | script
        ),
        _entry(character, composed, words.GAP if character.isspace() else words.LETTER, normalising),
        _entry(character, composed, words.LETTER, normalising),
    )


def _entry(character: str, spelling: str, kind: int, flags: int) -> int:
    usual = kind in (words.LETTER, words.MARK) and not flags & (words.UNSTABLE | words.UNSPACED)
    encoded = spelling.encode()
    flags |= words.PLAIN * (usual and len(encoded) == len(character.encode()) and character != "Σ")
    return kind | flags | len(encoded) << words.SIZE | int.from_bytes(encoded, "little") << words.SPELLING


@cache
def _composing(page: int) -> tuple[set[str], set[str]]:
    """The first and the second characters of the pairs that NFC joins into a character of this page."""
    bases, accents = set(), set()
    for character in map(chr, range(page * _PAGE, (page + 1) * _PAGE)):
        parts = unicodedata.decomposition(character).split()
        if len(parts) == 2 and not parts[0].startswith("<") and _nfc(character) == character:
            bases.add(chr(int(parts[0], 16)))
            accents.add(chr(int(parts[1], 16)))
    return bases, accents


def _among(character: str, ranges: Ranges) -> bool:
    code = ord(character)
    return code >= ranges[0][0] and any(first <= code <= last for first, last in ranges)
