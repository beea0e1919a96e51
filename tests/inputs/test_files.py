import bz2
import gzip
import lzma
import os
import random
import re
import tracemalloc
import unicodedata

import pytest
import zstandard

from streamw2v.errors import InputError
from streamw2v.formats import TextDecoder
from streamw2v.sources import files, ledger, records
from tests.inputs.reading import Reading

TEXT = "Größe café\nsecond line\nthird\n"
LINES = [["größe", "café"], ["second", "line"], ["third"]]
PACKERS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress, ".zst": zstandard.compress}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.txt"


def numbered(first, last, word="w"):
    return "".join(f"{word}{n}\n" for n in range(first, last))


def words(lines):
    return [word for line in lines for word in line]


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.mark.parametrize("format", ["text", "tokens"])
@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + TEXT.replace("third", "\ufeffthird"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\n" + TEXT.replace("\n", "\n\n \t\n"),
        TEXT.rstrip(),
        unicodedata.normalize("NFD", TEXT),
    ],
)
def test_variants_give_the_clean_result(path, content, format):
    path.write_bytes(content.lower().encode())
    reading = Reading(format=format)
    assert reading.read(path) == LINES
    assert (reading.records, reading.rejects) == (3, [])


@pytest.mark.parametrize("suffix", PACKERS)
def test_archives_of_several_parts_and_damaged_ones(tmp_path, suffix):
    path, pack = tmp_path / f"a.txt{suffix}", PACKERS[suffix]
    path.write_bytes(pack(TEXT.encode()) * 2)
    assert Reading().read(path) == LINES * 2
    whole = pack(numbered(0, 5000).encode())
    for damaged in whole[:-5], whole[: len(whole) // 2], whole[:20] + bytes(50) + whole[70:], TEXT.encode():
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="cut short or corrupt"):
            Reading().read(path)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "windows-1252"])
def test_other_encodings_need_the_setting_and_are_never_garbled(path, encoding):
    path.write_text(TEXT, encoding)
    assert Reading(encoding=encoding).read(path) == LINES
    reading = Reading()
    assert reading.read(path) == (LINES[1:] if encoding == "windows-1252" else [])
    place, cause, detail = reading.rejects[0]
    assert (place, cause) == (f"{path} line 1", "invalid_utf8")
    assert "input.encoding" in detail
    mended = Reading(encoding=encoding)
    mended.positions = reading.positions
    assert mended.read(path) == LINES


def test_bytes_that_the_encoding_lacks_spoil_only_their_line(path):
    path.write_bytes(b"a\x81b\ncaf\xe9\n")
    reading = Reading(encoding="windows-1252")
    assert reading.read(path) == [["café"]]
    assert len(reading.rejects) == 1


def test_folders_are_read_in_order_without_hidden_files_or_loops(tmp_path):
    for name in "b", "a/z", "a/y", ".hidden", ".git/c", "c/d/e":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name[-1])
    (tmp_path / "a/loop").symlink_to(tmp_path)
    (tmp_path / "dead").symlink_to("nowhere")
    assert words(Reading().read(tmp_path)) == ["y", "z", "b", "e"]
    with pytest.raises(InputError, match="does not exist"):
        Reading().read(tmp_path / "typo")


def test_the_same_file_gives_nothing_new(path, tmp_path, monkeypatch):
    path.write_text(TEXT)
    (tmp_path / "link").symlink_to(path)
    reading = Reading()
    assert reading.read(path, path, tmp_path) == LINES
    monkeypatch.chdir(tmp_path)
    os.utime(path)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/a.txt.gz").write_bytes(gzip.compress(TEXT.encode()))
    assert reading.read("a.txt", "elsewhere") == []
    assert reading.read(path.rename("moved")) == []


def test_files_side_by_side_with_the_same_lines_are_all_read(tmp_path):
    for name in "day-1", "day-10", "day-2":
        (tmp_path / name).write_text(TEXT)
    reading = Reading()
    assert reading.read(tmp_path) == LINES * 3
    assert reading.read(tmp_path) == []
    (tmp_path / "day-3").write_text(TEXT)
    assert reading.read(tmp_path / "day-3") == LINES


@pytest.mark.parametrize("name", ["text8.zip", "corpus.tar.gz", "part-0.parquet"])
def test_containers_are_refused_by_name(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(TEXT.encode()))
    with pytest.raises(InputError, match="unpack or convert"):
        Reading().read(tmp_path)


@pytest.mark.parametrize(
    ("before", "added", "new", "count"),
    [
        ("a b\n", "c d\n", ["c", "d"], 2),
        ("a b", "\nc d\n", ["c", "d"], 2),
        ("a b", " c\nd", ["c", "d"], 2),
        ("a b ", "c\n", ["c"], 1),
        ("hello wor", "ld again\n", ["world", "again"], 1),
    ],
)
def test_a_grown_file_gives_the_new_part(path, before, added, new, count):
    path.write_text(before)
    reading = Reading()
    reading.read(path)
    append(path, added)
    assert words(reading.read(path)) == new
    assert reading.records == count
    assert len(reading.positions) == 1


def test_a_record_that_was_cut_short_is_read_once_it_is_whole(path):
    path.write_text('{"t": "a"}\n{"t": "b')
    reading = Reading(format="jsonl", field="t")
    assert reading.read(path) == [["a"]]
    append(path, ' c"}\n{"t": 1}\n')
    assert reading.read(path) == [["b", "c"]]
    assert [place[-6:] for place, _, _ in reading.rejects] == ["line 2", "line 3"]


@pytest.mark.parametrize("middle", ["", "new\n", "new and longer\n"])
def test_a_replaced_file_is_read_from_the_start_despite_a_shared_header_and_footer(path, middle):
    shared, reading = numbered(0, 20_000), Reading()
    path.write_text(shared + "old\n" + shared)
    reading.read(path)
    path.write_text(shared + middle + shared)
    assert words(reading.read(path)) == path.read_text().split()


def test_positions_stay_bounded_under_endless_replacement(path, monkeypatch):
    monkeypatch.setattr(ledger, "MAX_GONE", 5)
    monkeypatch.setattr(files, "POLL", 0)
    kept, reading = path.with_name("kept"), Reading()
    kept.write_text("kept\n")
    reading.read(kept)
    with reading.open(path, follow=True):
        for number in range(12):
            path.write_text(f"file{number}\n")
            assert reading.step(10) == [[f"file{number}"]]
    assert len(reading.positions) <= 8
    assert reading.read(kept) == []


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "utf-16"])
def test_batches_depend_on_the_position_alone(tmp_path, monkeypatch, name):
    monkeypatch.setattr(records, "BATCH_BYTES", 100)
    rng = random.Random(6)
    parts = ["word", "é" * 70, " ", " ", " ", "\n", "\r\n", "\r", "many words " * 20]
    text, encoding = "".join(rng.choices(parts, k=150)), name if name == "utf-16" else "utf-8"
    path = tmp_path / name
    path.write_bytes(PACKERS.get(path.suffix, bytes)(text.encode(encoding)))

    unbroken, resumed = Reading(encoding=encoding), Reading(encoding=encoding)
    lines = []
    with unbroken.open(path):
        while (batch := unbroken.step(10)) is not None:
            lines += batch
            with resumed.open(path):
                assert resumed.step(10) == batch
            assert resumed.positions == unbroken.positions
    assert words(lines) == text.split()
    assert resumed.records == sum(1 for line in re.split("\r\n?|\n", text) if line.strip())


@pytest.mark.parametrize(("word", "lines"), [("abcdefghi", 10), ("жжжжжжжжж", 10), ("\\u0436" * 9, 7)])
def test_batches_of_wide_letters_hold_about_as_many_tokens(path, monkeypatch, word, lines):
    monkeypatch.setattr(records, "BATCH_BYTES", 100)
    path.write_text(f"{word}\n" * 100, "utf-8")
    with Reading().open(path) as source:
        assert [source.read(10).records.size for _ in range(3)][1:] == [lines, lines]


def traced(action):
    tracemalloc.start()
    try:
        return action(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_line_of_100_megabytes_is_all_read_in_bounded_memory(path):
    with path.open("w") as file:
        file.writelines(["anarchism " * 100_000] * 100)
    reading = Reading(format="tokens")
    Reading().read(__file__)  # loads the kernels
    decoder = TextDecoder(reading.input)

    def count():
        with reading.open(path) as source:
            decoded = map(decoder.decode, iter(lambda: source.read(10), None))
            return list(map(sum, zip(*((each.accepted, each.tokens.size) for each in decoded), strict=True)))

    counts, peak = traced(count)
    assert counts == [1, 10_000_000]
    assert peak < 30 << 20


@pytest.mark.parametrize(("format", "line"), [("jsonl", '{"t": "%s"}'), ("csv", '"%s"'), ("tokens", "%s")])
def test_an_oversized_record_is_rejected_without_being_held(path, monkeypatch, format, line):
    monkeypatch.setattr(records, "BATCH_BYTES", 1 << 14)
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 1 << 17)
    path.write_text("\n".join(line % text for text in ["t", "a", "x" * (4 << 20), "b", "\0"]))
    Reading(format=format, field="t").read(path)  # loads the kernels
    reading = Reading(format=format, field="t")
    lines, peak = traced(lambda: reading.read(path))
    assert lines[-2:] == [["a"], ["b"]]
    assert [(place[-1], cause) for place, cause, _ in reading.rejects] == [
        ("3", "oversized_record"),
        ("5", "invalid_utf8"),
    ]
    assert peak < 2 << 20


def test_progress_counts_bytes_on_disk(path, monkeypatch):
    monkeypatch.setattr(records, "BATCH_BYTES", 50)
    path.write_text("123456789\n" * 12)
    reading = Reading()
    with reading.open(path) as source:
        seen = [source.status().progress for _ in iter(lambda: reading.step(10), None)]
    assert seen == [(50, 120), (100, 120), (120, 120)]
