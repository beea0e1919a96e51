"""Item vectors from click sessions."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Batch, Offsets, Reject, Spans, offsets_of
from streamw2v.config import Settings
from streamw2v.formats.events import EventDecoder, Events
from streamw2v.model.open_sessions import Closed, OpenSessions
from streamw2v.model.sequences import SequenceModel
from streamw2v.model.vocabulary import digests_of
from streamw2v.snapshots import Snapshot

log = logging.getLogger(__name__)

_PIECE = 1 << 16  # items counted at a time, so that counting overlaps with training
_RECENT = 4  # clicks after which an item counts again in its session


class SessionModel(SequenceModel):
    """item2vec (Barkan and Koenigstein 2016): a session is learned like a sentence, once it has closed."""

    kind = "sessions"
    sections = ("model", "sessions", "input")
    implied: ClassVar = {"format": "events"}

    def __init__(self, settings: Settings | None = None, /, **keywords: Any) -> None:
        super().__init__(settings, **keywords)
        self._decoder = EventDecoder(self.settings.input)
        self.parts["sessions"] = self.open = OpenSessions(self.settings.sessions)
        self.weights.maturity = 1e30  # output rows always count: they hold what is seen together
        self._warned = False
        self._passes = 1

    def decode(self, batch: Batch) -> Events:
        return self._decoder.decode(batch)

    def absorb(self, decoded: Events) -> Sequence[Reject]:
        allowed = self._allowed(decoded.items)
        self.open.add(decoded.keys[allowed], decoded.items.take(allowed), decoded.times[allowed])
        self._learn_closed(self.open.close_excess())
        return ()

    def idle(self) -> bool:
        return self._learn_closed(self.open.close_quiet()) or super().idle()

    def end_of_input(self) -> None:
        self._learn_closed(self.open.close_all() if len(self.open) else None)

    def epoch(self) -> Iterator[float]:
        """Pass n takes steps of 1 / n², whose sum is bounded: at full size, sessions are learned by heart."""
        self.finish()
        self._passes += 1
        trainer = self.trainer.slowed(1 / self._passes**2)
        for sequences, done in self.remembered(_PIECE * trainer.workers):
            self._train_again(sequences, trainer)
            yield done
        self.finish()

    def forget(self, tokens: Iterable[str | int]) -> None:
        super().forget(tokens)
        self.open.keep(self._allowed(self.open.items()))

    def summary(self) -> dict[str, Any]:
        # Each record is one token read, whether its session is learned, still open, or too short to learn.
        counts = {"tokens": self.records, "learned_events": self.tokens, "open_events": len(self.open)}
        return super().summary() | counts

    @classmethod
    def restore(cls, snapshot: Snapshot, settings: Settings | None = None) -> Self:
        model = super().restore(snapshot, settings)
        model.tokens = snapshot.meta["learned_events"]
        return model

    def _allowed(self, items: Spans) -> NDArray[np.bool_]:
        """Which items are not forgotten. The others must not reach a snapshot even in an open session."""
        banned = self.vocabulary.state()["banned"]
        return np.isin(digests_of(items), banned, invert=True) if len(banned) else np.ones(items.size, bool)

    def _learn_closed(self, closed: Closed | None) -> bool:
        if closed is None:
            return False
        items, offsets = closed
        cuts = np.unique(offsets.searchsorted([*range(0, items.size, _PIECE), items.size]))
        for first, last in pairwise(cuts):
            piece = offsets[first : last + 1]
            useful = _tidy(items.take(slice(piece[0], piece[-1])), np.diff(piece))
            if last - first > 100 + 20 * len(useful.offsets) and not self._warned:
                self._warned = True
                log.warning(
                    "Nearly all sessions have one item, so there is little to learn: check the columns and "
                    "sessions.gap, and sort input of over sessions.max_events events by time or by key"
                )
            self.learn_sequences(*useful)
        self.version += 1
        return True


def _tidy(items: Spans, sizes: Offsets) -> Closed:
    """Drop reloads and returns to a recent item, and then the sessions that are left with one item."""
    session = np.repeat(np.arange(len(sizes)), sizes)
    marks = digests_of(items) + session.astype(np.uint64)
    fresh = np.ones(items.size, bool)
    for back in range(1, _RECENT + 1):
        fresh[back:] &= marks[back:] != marks[:-back]
    sizes = np.bincount(session[fresh])
    return Closed(items.take(fresh & (sizes > 1)[session]), offsets_of(sizes[sizes > 1]))
