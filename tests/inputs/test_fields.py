import codecs
import csv
import io
import json
import random
import unicodedata

import pytest

from streamw2v.errors import InputError
from streamw2v.sources import records as records_module
from tests.inputs.reading import Reading, decode

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(
    ("record", "result"),
    [
        (r'{"a": {"b": "Caf\u00e9\n\"X\" \ud83d\ude00"}}', ["café", "x", "😀"]),
        (r'{"a": {"b": ["New York", 12, "", "e\u0301"]}}', ["New York", "12", "é"]),
        ('{"b": "no", "x": [{"a": {"b": "no"}}], "a": {"bb": "no", "b": "yes"}, "n": NaN}', ["yes"]),
        ('\ufeff{"a.b": "flat"}', ["flat"]),
        (r'{"\u0061": {"b": "escaped"}}', ["escaped"]),
        ('{"a": {"b": null}}', "missing_field"),
        ('{"a": "b"}', "missing_field"),
        ('{"a": {"b": 3}}', "wrong_type"),
        ('{"a": {"b": ["x", 1.5]}}', "wrong_type"),
        ('{"a": {"b": "cut"}', "invalid_json"),
        ('{"a": {"b": "x"}} trailing', "invalid_json"),
        ("[" * 5000, "invalid_json"),
    ],
)
def test_json_field(record, result):
    assert decode([record.encode()], format="jsonl", field="a.b") == [result]


def random_value(rng, depth):
    text = "".join(
        rng.choices(["a", " ", "é", '"', "\\", "\n", "😀", "long words " * 7], k=rng.randint(0, 4))
    )
    choices = [text, text, text, rng.randint(-20, 20), rng.random() * 1e-7, True, None]
    if depth:
        choices += [[random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]] * 2
        choices += [{key: random_value(rng, depth - 1) for key in rng.sample("abc", rng.randint(0, 3))}]
    return rng.choice(choices)


def plain_json_field(record):
    try:
        value = json.loads(record, parse_int=lambda digits: (digits,))
    except ValueError:
        return "invalid_json"
    for key in "ab":
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, list) and all(isinstance(item, str | tuple) for item in value):
        return ["".join(item) for item in value if item]
    if isinstance(value, str):
        return decode([value.encode()])[0]
    return "missing_field" if value is None else "wrong_type"


def test_damaged_json_agrees_with_the_json_module():
    rng = random.Random(3)
    records = []
    for _ in range(4000):
        value = {"c": random_value(rng, 1), "a": {"b": random_value(rng, 1), "c": random_value(rng, 2)}}
        text = json.dumps(value, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 0]))
        for _ in range(rng.randint(0, 2)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(["", *'{}[]",:\\0-.eEtn \t']) + text[at + rng.randint(0, 1) :]
        records.append(text[: rng.choice([None] * 9 + [rng.randint(1, len(text))])])
    compared = 0
    for record, result in zip(records, decode([r.encode() for r in records], field="a.b"), strict=True):
        if result != "invalid_utf8":  # half of an escaped surrogate pair
            assert result == plain_json_field(record), record
            compared += 1
    assert compared > 3900


def test_runs_of_escapes_agree_with_the_json_module():
    rng = random.Random(7)
    edges = [0x20, 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF]
    others = [" ", "u", "plain words", "ж", "\\n", "\\\\", '\\"', "\\ud83d\\uDE00"]
    damage = ["\\u12", "\\u04g0", "\\U0430", "\\", '"', "\t", "\\uD800", "\\udfff"]

    def piece():
        code = rng.choice([rng.choice(edges), rng.randrange(1, 0x1000), rng.randrange(1, 0xD800)])
        return rng.choice([f"\\u{code:04x}"] * 3 + [f"\\u{code:04X}", rng.choice(others)])

    records, expected = [], []
    for _ in range(3000):
        parts = [piece() for _ in range(rng.randint(1, 40))] + rng.choices(damage, k=rng.random() < 0.3)
        rng.shuffle(parts)
        records.append(f'{{"t": ["{"".join(parts)}"]}}'.encode())
        try:
            token = json.loads(records[-1])["t"][0].encode().decode()
            expected.append([unicodedata.normalize("NFC", token)])
        except ValueError as error:
            expected.append("invalid_utf8" if isinstance(error, UnicodeError) else "invalid_json")
    assert decode(records, field="t") == expected
    assert [decode([record], field="t")[0] for record in records[:300]] == expected[:300]


def test_random_lines_end_where_python_ends_them():
    rng = random.Random(8)
    for _ in range(2000):
        parts = [b"\n", b"\r", b"\r\n", b"a", b"\x0b", codecs.BOM_UTF8, b"long line " * 6]
        data = b"".join(rng.choices(parts, k=rng.randint(0, 40)))
        for final in True, False:
            lines = data.splitlines(keepends=True)
            if not data.endswith((b"\n", b"\r") if final else b"\n"):
                del lines[-1:]
            records, size = records_module.whole_records(data, quoted=False, final=final)
            assert size == sum(map(len, lines))
            found = list(map(records.at, range(records.size)))
            assert found == [line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n") for line in lines]


def test_each_cut_of_a_json_record_is_refused_at_the_end_of_the_buffer():
    record = rb'{"x": [-1.5e+3, true, {}], "t": ["a\"\ud83d\ude00", 12]}'
    for size in range(1, len(record)):
        assert decode([record[:size]], field="t") == ["invalid_json"]


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"Hello, ""big""\nworld"\n2,bye\n',
        'id;text;n\r\n1;"Hello, ""big""\r\nworld";0,5\r\n;;\r\n2;bye;1,5',
        'text\tid\nHello, "big" world\t1\n\nbye\t2\n',
        '\ufeffsep=;\nSales report, 2025\n\n"ID"; "Text "\n1; "Hello; big world"\n2;bye\n',
        "Text\n\nid|text\n1|Hello big world\n2|bye\n",
        "text\nHello, big, world\nbye\n",
        'id,text,\r1,"Hello" big world,\r2,"bye\r',
    ],
)
def test_csv_as_people_save_it(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content.encode())
    reading = Reading(field="text")
    assert reading.read(tmp_path) == [["hello", "big", "world"], ["bye"]]
    assert (reading.records, reading.rejects) == (2, [])


def test_a_stray_quote_swallows_no_rows_and_ragged_ones_are_rejected(tmp_path):
    (tmp_path / "a.csv").write_text('id,text\n1,"open\n2,5" disk\n3,cut, short\n4\n5,"fine"\n')
    reading = Reading(field="text")
    assert reading.read(tmp_path) == [["open"], ["5", "disk"], ["fine"]]
    assert [(place[-5:], cause) for place, cause, _ in reading.rejects] == [
        ("row 4", "invalid_csv"),
        ("row 5", "missing_field"),
    ]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_random_csv_stays_whole_across_batches_and_resumes(tmp_path, monkeypatch, delimiter):
    monkeypatch.setattr(records_module, "BATCH_BYTES", 150)
    rng = random.Random(4)
    parts = ["a", "é", " ", "\n", "\r\n", '"', delimiter, "long " * 15]
    rows = [["x" + "".join(rng.choices(parts, k=rng.randint(0, 6))) for _ in range(3)] for _ in range(200)]
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([["a", "text", "c"], *rows])
    (tmp_path / "a.csv").write_bytes(content.getvalue().encode())

    reading, lines = Reading(field="text", tokenizer="builtins:str.split"), []
    while True:
        with reading.open(tmp_path):
            if (new := reading.step(10)) is None:
                break
            lines += new
    assert lines == [row[1].split() for row in rows]


def test_random_bytes_as_csv_lose_no_record_uncounted(tmp_path):
    rng = random.Random(5)
    for number in range(150):
        body = bytes(rng.choices(b'aaa,,"" \n\r\xef\xbb\xbf', k=rng.randint(0, 200)))
        (tmp_path / "a.csv").write_bytes(b"id,text\n%d,first\n" % number + body + b"\n9,last")
        reading = Reading(field="text")
        lines = reading.read(tmp_path)
        assert (lines[0], lines[-1]) == (["first"], ["last"])
        assert reading.records >= len(lines)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_csv_messages_have_no_header(delimiter):
    records = [f'1{delimiter}"a, b"{delimiter}x'.encode(), f"2{delimiter}c{delimiter}y".encode()]
    assert decode(records, format="csv", field="text", columns=["id", "text", "_"]) == [["a", "b"], ["c"]]
    with pytest.raises(InputError, match=r"input\.columns"):
        decode(records, format="csv", field="text")


def test_a_csv_message_may_keep_its_line_end():
    records = [b'1,"a, b"\r\n', b"2,c\n"]
    assert decode(records, format="csv", field="text", columns=["id", "text"]) == [["a", "b"], ["c"]]


def test_json_objects_are_raw_text_only_on_request():
    records = [b'{"body": "a"}', b"", b"{braces} too", b'{"quoted" b}']
    assert decode(records) == ["raw_json", [], ["braces", "too"], ["quoted", "b"]]
    assert decode(records[:1], format="text") == [["body", "a"]]


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.jsonl", "a.jsonl.1"])
def test_a_structured_file_is_never_taken_for_raw_text(tmp_path, name):
    (tmp_path / name).write_text('{"text": "a b"}\n')
    with pytest.raises(InputError, match=r"input\.field"):
        Reading().read(tmp_path)


def test_a_missing_column_names_the_setting_to_change(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1,a\n", "utf-16")
    with pytest.raises(InputError, match=r"line 1 .*input\.encoding"):
        Reading(field="text").read(tmp_path)
    with pytest.raises(InputError, match=r"no column named body.*input\.field"):
        Reading(field="body", encoding="utf-16").read(tmp_path)
