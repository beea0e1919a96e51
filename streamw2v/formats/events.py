"""The `events` format: items seen under a key, such as a user's clicks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Batch, Decoded, Spans
from streamw2v.config import InputConfig
from streamw2v.errors import ConfigError
from streamw2v.formats.column_reader import ColumnReader
from streamw2v.formats.columns import EVENTS, Columns
from streamw2v.formats.fields import fingerprints
from streamw2v.formats.table import or_message_times


@dataclass(frozen=True)
class Events(Decoded):
    """Events in the order in which they were read."""

    keys: NDArray[np.uint64]  # hashes: a key names a person, so its text goes no further
    items: Spans
    times: NDArray[np.float64]  # seconds since 1970, or NaN where neither record nor message has one


class EventDecoder:
    def __init__(self, input: InputConfig) -> None:
        self._columns = Columns.parse(EVENTS, input.columns)
        if self._columns.order and "item" not in self._columns.order:
            raise ConfigError(f"input.columns must have item, as in {EVENTS.example}")
        self._reader = ColumnReader(self._columns)

    def decode(self, batch: Batch) -> Events:
        """A Kafka message's own key and timestamp serve where its value has none."""
        table, widths = self._reader.read(batch)
        keys, keyed = fingerprints(table["key"]), np.zeros(len(widths), bool)
        if batch.keys is not None:
            message_keys = batch.keys.take(table.records)
            theirs, keyed = fingerprints(message_keys), message_keys.ends > message_keys.starts
            if not self._columns.order:
                table.reject(
                    keyed & (widths > 1) & (keys != theirs),
                    "extra_fields",
                    "it has a message key, and several fields that do not start with it: "
                    "set input.columns to item if they are one item, or else name each, as in item,time",
                )
                table.swap(keyed & (widths == 1), "key", "item")
            keyed &= ~table.has("key")
            keys[keyed] = theirs[keyed]
        table.check_ids("key", ~keyed)
        table.check_ids("item")
        times = or_message_times(table.times(), batch, table.records)
        good = np.flatnonzero(table.good)
        items = table["item"].take(good)
        return Events(batch, len(good), sorted(table.rejects), keys[good], items, times[good])
