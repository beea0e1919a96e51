"""What travels from a source to the trainer: raw records, then tokens, then ids."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Ids = NDArray[np.int32]
Offsets = NDArray[np.int64]
Floats = NDArray[np.float32]

Positions = dict[str, Any]
"""How far each file or partition has been read, as JSON values that only its source interprets."""

MAX_TOKEN_BYTES = 1024
MAX_RECORD_BYTES = 16 << 20


class Spans(NamedTuple):
    """Many byte strings in one buffer: string `i` is `data[starts[i]:ends[i]]`.

    Make them with `over` or `of`. Both give the same array types, so each kernel compiles once.
    """

    data: Bytes
    starts: Offsets
    ends: Offsets

    @classmethod
    def over(cls, data: bytes | bytearray | memoryview | Bytes, starts: Offsets, ends: Offsets) -> Self:
        """Point into `data` without copying it."""
        view = np.frombuffer(data, np.uint8)
        view.flags.writeable = False
        return cls(view, *(np.require(bounds, np.int64, ("C", "W")) for bounds in (starts, ends)))

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> Self:
        offsets = offsets_of(np.fromiter(map(len, strings), np.int64, len(strings)))
        return cls.over(b"".join(strings), offsets[:-1], offsets[1:])

    @property
    def size(self) -> int:
        return len(self.starts)

    def at(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.ends[index]].tobytes()

    def take(self, which: slice | NDArray[Any]) -> Self:
        return self.over(self.data, self.starts[which], self.ends[which])

    def strings(self) -> list[str]:
        """Decode all of them as UTF-8."""
        if self.size > 1000 and np.array_equal(self.starts[1:], self.ends[:-1]):  # three times as fast
            joined = np.insert(self.data[self.starts[0] : self.ends[-1]], self.starts[1:] - self.starts[0], 0)
            if len(strings := str(joined.data, "utf-8").split("\0")) == self.size:
                return strings
        data = self.data.data
        bounds = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [str(data[start:end], "utf-8") for start, end in bounds]


def offsets_of(lengths: NDArray[Any]) -> Offsets:
    """Where each of some consecutive pieces begins, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


class Reject(NamedTuple):
    """A record, or a token in one, that is not learned."""

    record: int  # its index in the batch
    cause: str  # a metric label from a small fixed set, such as "invalid_utf8"
    detail: str  # what is wrong and which setting would mend it; never the record's text


@dataclass(frozen=True)
class Batch:
    """Raw records from a source, with the positions that hold once they are all trained."""

    records: Spans  # an empty one is no record: it is neither counted nor rejected
    locate: Callable[[int], str]  # a record's place for people: "news.txt line 12", "news[3] offset 70"
    positions: Positions = field(default_factory=dict)  # entries that changed; None removes one
    origin: str = ""  # the file's path, if the records come from a file
    head: bytes = b""  # that file's first lines as UTF-8, for formats that have a header
    first_line: int = 0  # how many of that file's records come before this batch
    continues: bool = False  # the first record is the rest of a very long line that is already counted
    keys: Spans | None = None  # Kafka message keys, if the format needs them
    times: Offsets | None = None  # Kafka timestamps in milliseconds, if the format needs them
    rejects: Sequence[Reject] = ()  # refused by the source itself, and left empty in `records`


@dataclass(frozen=True)
class Decoded:
    """A batch that has been parsed. Making one changes nothing, so it can be thrown away."""

    batch: Batch
    accepted: int  # records that will be learned
    rejects: Sequence[Reject]  # the source's and the format's


class Folded(NamedTuple):
    """Tokens with nearly all of their repeats taken out: token `i` was `tokens.at(places[i])`."""

    tokens: Spans
    times: Offsets  # how many of them each stands for
    places: Ids


@dataclass(frozen=True)
class Tokens(Decoded):
    """Sequences of UTF-8 tokens: sequence `i` is tokens `offsets[i]` up to `offsets[i + 1]`."""

    tokens: Spans
    offsets: Offsets
    folded: Folded | None = None  # `tokens` again, if that work has been done ahead


class Sequences(NamedTuple):
    """Sentences, sessions or walks as vocabulary slots, divided like `Tokens`. Negative ids are skipped."""

    ids: Ids
    offsets: Offsets
