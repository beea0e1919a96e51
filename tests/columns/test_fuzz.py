"""The byte parsers beside the standard library's, and on noise."""

import csv
import io
import json
import random
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from itertools import chain

import numpy as np
import pytest

from streamw2v.config import InputConfig
from streamw2v.errors import InputError
from streamw2v.formats.edges import EdgeDecoder
from streamw2v.formats.events import EventDecoder
from streamw2v.formats.fields import numbers, split
from tests.columns.support import file_batches, messages

pytestmark = pytest.mark.kernels

PIECES = [
    *'ab1 \t,;|"#%{}[]:\\-+.eTZ\0é\u0301',
    '"src":',
    '"dst":',
    "2024-01-31",
    " 12:00",
    "true",
    "\\u00",
    "\n",
]


def noise(rng, most=12):
    return "".join(rng.choices(PIECES, k=rng.randrange(most)))


def spans(texts):
    return messages(texts).records


@pytest.mark.parametrize("mark", ",;\t ")
def test_fields_match_the_csv_module(mark):
    rng = random.Random(0)
    rows = [[f"x{noise(rng)}x".replace("\0", "") for _ in range(3)] for _ in range(1000)]
    lines = []
    for row in rows:
        quoting = csv.QUOTE_ALL if mark == " " else csv.QUOTE_MINIMAL
        csv.writer(line := io.StringIO(), delimiter=mark, quoting=quoting).writerow(row)
        lines.append(line.getvalue())
    buffer, widths = split(spans(lines), ord(mark), [True, False, True])
    assert set(widths) == {3}
    assert buffer.decode().split("\0")[:-1] == [field for row in rows for field in row[::2]]


def test_numbers_match_float():
    rng = random.Random(0)
    texts = ["".join(rng.choices("0123456789.e-+", k=rng.randrange(6))) for _ in range(10_000)]
    expected = np.full(len(texts), np.nan)
    for at, text in enumerate(texts):
        with suppress(ValueError):
            expected[at] = float(text)
    expected[np.isinf(expected)] = np.nan
    np.testing.assert_allclose(numbers(spans(texts)), expected, rtol=1e-14, atol=1e-300)


def test_dates_match_datetime():
    rng = random.Random(0)
    zones = [UTC, timezone(timedelta(hours=-8)), timezone(timedelta(minutes=345))]
    moments = [datetime.fromtimestamp(rng.uniform(-3e9, 8e9), rng.choice(zones)) for _ in range(3000)]
    texts = [moment.isoformat(rng.choice("T ")) for moment in moments]
    expected = [moment.timestamp() for moment in moments]
    np.testing.assert_allclose(numbers(spans(texts), as_times=True), expected, rtol=0, atol=1e-5)
    for text in texts[:200]:  # with nothing after it, so that a bounds check sees any step too far
        numbers(spans([text[: rng.randrange(len(text))]]), as_times=True)


def test_json_matches_the_json_module():
    rng = random.Random(0)

    def anything(depth=0):
        kind = rng.randrange(4 if depth < 3 else 2)
        inner = [anything(depth + 1) for _ in range(rng.randrange(3) if kind > 1 else 0)]
        scalar = rng.choice([None, True, False, -1.5e-7, 3])
        return [scalar, noise(rng), inner, {noise(rng, 3) + "?x": value for value in inner}][kind]

    def shuffled(pairs):
        pairs += [(rng.choice("xyz"), anything()) for _ in range(rng.randrange(3))]
        return dict(rng.sample(pairs, len(pairs)))

    ids = [f"x{noise(rng)}".replace("\0", "") for _ in range(1000)]
    ends = zip(ids[::2], ids[1::2], strict=True)
    objects = [shuffled([("src", src), ("on", shuffled([("id", dst)]))]) for src, dst in ends]
    texts = [json.dumps(o, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1])) for o in objects]
    edges = EdgeDecoder(InputConfig(columns="dst=on.id")).decode(messages(texts))
    assert edges.nodes.strings() == [unicodedata.normalize("NFC", text) for text in ids]


@pytest.mark.parametrize(
    ("decoder", "columns"), [(EdgeDecoder, None), (EdgeDecoder, "src,_,dst,time"), (EventDecoder, None)]
)
def test_noise_is_accepted_or_rejected_once_and_never_crashes(decoder, columns):
    rng = random.Random(0)
    decoder = decoder(InputConfig(columns=columns))
    batches = [messages([noise(rng).encode()[: rng.randrange(30)] for _ in range(n)]) for n in [1, 30] * 100]
    batches += [batch for _ in range(150) for batch in file_batches(noise(rng, 60))]
    for batch in batches:
        with suppress(InputError):
            decoded = decoder.decode(batch)
            refused = {reject.record for reject in decoded.rejects}
            assert len(refused) == len(decoded.rejects) <= batch.records.size - decoded.accepted
            ids = decoded.nodes if hasattr(decoded, "nodes") else decoded.items
            assert all(text and unicodedata.is_normalized("NFC", text) for text in ids.strings())


@pytest.mark.parametrize(
    "sound",
    [
        b'{"src": "a\\u00e9\\n", "dst": -1.5e3, "x": [{"y": null}, true], "time": "2024-01-31T12:00Z"}',
        b'["+", 1, "b", 0.5, 1706702400]',
        b'delete,"a ""b""",c,"1,5",2024/01/31 12:00:00.5 +01:30',
        b"set a b 1e-3 2024-01-31 12:00:00",
    ],
)
def test_damaged_records_are_read_within_their_own_bytes(sound):
    """Alone, a step past the end fails the bounds check. Among others, it would change what is read."""
    rng, decoder = random.Random(0), EdgeDecoder(InputConfig(columns="op,src,dst,weight,time"))
    records = [sound[:end] for end in range(len(sound) + 1)]
    for _ in range(300):
        at = rng.randrange(len(sound))
        records.append(
            sound[:at] + rng.choice([b"", rng.randbytes(1), noise(rng, 3).encode()]) + sound[at + 1 :]
        )

    def read(some):
        edges = decoder.decode(messages(some))
        return edges.nodes.strings(), edges.weights.tobytes(), edges.times.tobytes()

    nodes, weights, times = zip(*(read([record]) for record in records), strict=True)
    assert len(nodes[len(sound)]) == 2
    assert read(records) == (list(chain(*nodes)), b"".join(weights), b"".join(times))
