import random
import re
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streamw2v.batch import MAX_TOKEN_BYTES, Batch, Spans
from streamw2v.config import InputConfig
from streamw2v.errors import ConfigError, InputError
from streamw2v.formats import TextDecoder, python
from streamw2v.formats.characters import kind_of
from tests.inputs.reading import decode, sequences

pytestmark = pytest.mark.kernels

# In the order of the kinds: gap, letter, mark, joiner, ZWJ, emoji, flag, modifier, ignored.
KINDS = "? LMJZEFXI"
TOKEN = re.compile("L([JZ]?[LM])*|(FF?|E)([MX]|ZE)*")
ALPHABET = (
    "aaabeeZI09_   \t\n\x1c\x7f.,-''’·\xa0\x85\u2003\u3000\xad\u200b\u200c\u200d\ufeffßẞİıéÉÅ\u212bȺǅ"
    "\u0301\u0308\u0323\u0327\u0338\u0344=<ΣΣσαΆ\u037eжЙиकनड\u093c\u094d\u093e\u095c\u0929\u09c7\u09be\u09df"
    "\u0627\u0622\u0653\u0655\u0651\u064e\u1100\u1161\u11a8가か\u3099中ก\u0e38\u0e48\U0001d400\U00010400"
    "😀👩❤\ufe0f\u20e3🏽🇩🇪\U000e0067©\ufffd"
)


def plain_text_rule(text):
    """The tokeniser's slow twin."""
    text = "".join(c for c in unicodedata.normalize("NFC", text) if KINDS[kind_of(c)] != "I")
    kinds = "".join(KINDS[kind_of(character)] for character in text)
    words = [re.sub("(?<=.)Σ$", "ς", text[slice(*match.span())]) for match in TOKEN.finditer(kinds)]
    return ["".join(map(str.lower, word.replace("İ", "i").replace("’", "'"))) for word in words]


def plain_tokens_rule(text):
    return unicodedata.normalize("NFC", text).split()


RULES = pytest.mark.parametrize(
    ("format", "twin"), [("text", plain_text_rule), ("tokens", plain_tokens_rule)]
)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("The cat, the HAT; new_york 3rd-best!", "the cat the hat new_york 3rd best"),
        ("Don’t say 'no' to rock''roll, l'été", "don't say no to rock roll l'été"),
        ("मैं हिन्दी पढ़ता हूँ। क्\u200dष", "मैं हिन्दी पढ़ता हूँ क्\u200dष"),
        ("İstanbul'da ığdır ÇAĞ", "istanbul'da ığdır çağ"),
        ("Größe der Straße, Donau\xaddampf", "größe der straße donaudampf"),
        ("ΟΔΥΣΣΕΥΣ, οδυσσευς Σ", "οδυσσευς οδυσσευς σ"),
        ("Cafe\u0301 Привет", "café привет"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        ("hi👩🏽\u200d💻👍👍🇩🇪🇫🇷❤️ok 1️⃣", "hi 👩🏽\u200d💻 👍 👍 🇩🇪 🇫🇷 ❤️ ok 1️⃣"),
        ("我 喜欢 自然 语言 处理", "我 喜欢 自然 语言 处理"),
        ("The name 中华人民共和国 means China", "the name 中华人民共和国 means china"),
        ("한국어는 띄어쓰기를 합니다", "한국어는 띄어쓰기를 합니다"),
    ],
)
def test_words_stay_whole(text, tokens):
    assert decode([text.encode()]) == [tokens.split()]
    assert TextDecoder(InputConfig()).split(text) == tokens.split()


@RULES
def test_random_text_matches_the_plain_twin(format, twin):
    rng = random.Random(1)
    texts = []
    for _ in range(4000):
        alphabet = [*rng.sample(ALPHABET, rng.randint(1, 8)), *["Some plain words "] * rng.randint(0, 3)]
        texts.append("".join(rng.choices(alphabet, k=rng.randint(0, rng.choice([25, 90])))))
    for text, tokens in zip(texts, decode([text.encode() for text in texts], format=format), strict=True):
        assert tokens == twin(text) or (tokens == "unsegmented" and re.search("[中かก]", text)), ascii(text)


@RULES
def test_each_character_within_a_word_and_after_a_gap_matches_the_plain_twin(format, twin):
    codes = [*range(1, 0x3500), *range(0xA000, 0xAD00), *range(0xD700, 0xD800), *range(0xF8FF, 0x10000)]
    texts = [f"ж{character}ж {character}a" for character in map(chr, codes)]
    assert decode([text.encode() for text in texts], format=format) == list(map(twin, texts))


@RULES
def test_all_that_unicode_composes_is_normalised(format, twin):
    texts = []
    for character in map(chr, range(0x30000)):
        parts = unicodedata.decomposition(character).split()
        if parts and not parts[0].startswith("<"):
            pair = "".join(chr(int(part, 16)) for part in parts)
            texts += [character, pair, character + pair[-1], unicodedata.normalize("NFD", character)]
    assert decode([text.encode() for text in texts], format=format) == list(map(twin, texts))


@RULES
def test_random_bytes_are_rejected_just_when_python_refuses_them(format, twin):
    rng = random.Random(2)
    edges = b"\0a \x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf4\xf5\xf8\xff"
    starts = ["", "x" * 63, *(letter * size for letter in "жक" for size in (1, 20, 21, 30, 31))]
    records = [
        rng.choice(starts).encode() + bytes(rng.choices(edges, k=rng.randint(1, 4))) for _ in range(40_000)
    ]
    for record, tokens in zip(records, decode(records, format=format), strict=True):
        text = record.decode(errors="surrogateescape")
        assert tokens == ("invalid_utf8" if re.search("[\0\udc80-\udcff]", text) else twin(text)), record


@pytest.mark.parametrize(
    "text", ["今天天气很好，我们去公园玩。", "これは日本語の文章です", "ภาษาไทยไม่มีการเว้นวรรค"]
)
def test_unsegmented_text_names_the_tokenizer_setting(text):
    assert decode([text.encode(), b"fine"]) == ["unsegmented", ["fine"]]
    assert decode([text.encode()], format="tokens") == [[text]]
    assert decode([text.encode()], tokenizer="builtins:list") == [list(text)]
    with pytest.raises(InputError, match=r"record 1: .*input\.tokenizer"):
        list(TextDecoder(InputConfig()).from_python(text))


def test_a_tokenizer_serves_strings_only_and_its_failures_are_rejects():
    records = [b'{"t": "A \'b c\'"}', b'{"t": ["x y"]}', b'{"t": "it\'s"}', b'{"t": "\xe9"}']
    results = decode(records, field="t", tokenizer="shlex:split")
    assert results == [["A", "b c"], ["x y"], "tokenizer_failed", "invalid_utf8"]
    assert decode([b"abc"], tokenizer="builtins:str") == ["tokenizer_failed"]
    with pytest.raises(ConfigError, match="PYTHONPATH"):
        decode([b"abc"], tokenizer="no_such_module:split")


def test_several_threads_decode_at_once_but_take_turns_in_a_tokenizer(monkeypatch):
    inside = []

    def fragile(text):
        inside[:] = text.split()
        time.sleep(0.001)
        return list(inside)

    monkeypatch.setattr("builtins.fragile", fragile, raising=False)
    texts = [f"{chr(0x1401 + number)} {number} " * 100 for number in range(64)]
    batches = [Batch(Spans.of([text.encode()]), str) for text in texts]
    for tokenizer in None, "builtins:fragile":
        with ThreadPoolExecutor(8) as pool:
            decoded = pool.map(TextDecoder(InputConfig(tokenizer=tokenizer)).decode, batches)
            assert [tokens.tokens.strings() for tokens in decoded] == list(map(str.split, texts))


def test_an_oversized_token_is_dropped_alone():
    longest = b"y" * MAX_TOKEN_BYTES
    records = [b"a " + longest + b"y b", longest, longest + b"y", b" "]
    tokens = TextDecoder(InputConfig()).decode(Batch(Spans.of(records), str))
    assert sequences(tokens) == [["a", "b"], [longest.decode()]]
    assert [reject[:2] for reject in tokens.rejects] == [(0, "oversized_token"), (2, "oversized_token")]
    assert tokens.accepted == 2


def from_python(records, **input):
    pieces = TextDecoder(InputConfig(**input)).from_python(records)
    return [line for piece in pieces for line in sequences(piece)]


def test_python_strings_are_split_and_lists_are_kept():
    assert from_python("One string") == [["one", "string"]]
    kept = ["New York", "e\u0301", "\u095c", "a\nb"]
    records = ["A b", kept, [], (1001, -2), np.array([3, 4]), iter(["x", np.int32(5)])]
    assert from_python(iter(records)) == [["a", "b"], kept, ["1001", "-2"], ["3", "4"], ["x", "5"]]


def test_integers_of_any_kind_become_their_decimal_text():
    records = [[0, -1, 2**63], [2**70, 1], list(np.arange(2, dtype=np.uint8)), [1, "2,3"]]
    assert from_python(records) == [list(map(str, record)) for record in records]


def test_a_huge_token_or_a_foreign_line_does_not_end_an_update(caplog):
    records = ["see " + "x" * 2000, "今天天气很好我们去公园玩", "a b", "c d"]
    (piece,) = TextDecoder(InputConfig()).from_python(records)
    assert sequences(piece) == [["see"], ["a", "b"], ["c", "d"]]
    assert [reject.cause for reject in piece.rejects] == ["oversized_token", "unsegmented"]
    assert "record 1" in caplog.text


def test_json_objects_given_to_a_model_with_a_field_are_not_raw_text():
    records = ['{"t": "A b"}\n', "plain {text}", ['{"t": 1}'], '{"t": ["C d", 5]}', '{"t": null}']
    assert from_python(records, field="t") == [["a", "b"], ["plain", "text"], ['{"t": 1}'], ["C d", "5"]]
    with pytest.raises(InputError, match="record 1: no value for body"):
        from_python(records[:1], field="body")


def test_a_sentence_passed_as_the_records_is_pointed_out():
    with pytest.warns(UserWarning, match=r"give \[tokens\]"):
        from_python(["the", "cat", "sat"])


@pytest.mark.parametrize(
    "bad", [None, 7, b"raw", {"a": 1}, [1.5], [True], [["a"]], ["a\0b"], "a\0b", "\udc80", [1, None]]
)
def test_a_bad_python_record_raises_after_those_before_it(bad):
    pieces = TextDecoder(InputConfig()).from_python(["good one", ["fine"], bad, "never"])
    assert sequences(next(pieces)) == [["good", "one"], ["fine"]]
    with pytest.raises(InputError, match="record 3"):
        next(pieces)


def test_python_records_come_in_bounded_pieces(monkeypatch):
    monkeypatch.setattr(python, "BATCH_BYTES", 100)
    words = [f"w{n}" for n in range(1000)]
    records = ["first", " ".join(words), words, *([word] for word in words)]
    pieces = list(TextDecoder(InputConfig()).from_python(records))
    assert max(piece.tokens.size for piece in pieces) < 70
    assert [word for piece in pieces for word in piece.tokens.strings()] == ["first", *words * 3]
    assert sum(piece.accepted for piece in pieces) == len(records)
