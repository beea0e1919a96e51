"""What every kind of model shares: its parts, its counters, and the way in and out of a snapshot."""

import threading
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from streamw2v.batch import Batch, Decoded, Floats, Ids, Positions, Reject, Spans
from streamw2v.config import Kind, Settings, settings_from_keywords
from streamw2v.errors import ConfigError
from streamw2v.model.noise import Noise
from streamw2v.model.parts import Copier, Part
from streamw2v.model.published import Published, ranked
from streamw2v.model.saving import snapshot_of, states_of
from streamw2v.model.trainer import Trainer
from streamw2v.model.vocabulary import Vocabulary
from streamw2v.model.weights import Weights
from streamw2v.snapshots import Snapshot, Store, open_snapshot

if TYPE_CHECKING:
    from streamw2v.model.live import LiveVectors


class StreamingModel(ABC):
    """One thread feeds a model. Any thread may query it."""

    kind: ClassVar[Kind]
    sections: ClassVar[tuple[str, ...]] = ("model", "input")  # where keywords are looked up
    implied: ClassVar[Mapping[str, Any]] = {}  # keywords that go without saying for the class

    def __init__(self, settings: Settings | None = None, /, **keywords: Any) -> None:
        if not isinstance(settings, Settings | None):
            raise ConfigError(
                "a model starts empty: give settings as keywords, and records to its update method"
            )
        self.settings = (settings or self._settings_from(keywords)).resolved()
        if self.settings.kind != self.kind:
            raise ConfigError(f"{type(self).__name__} cannot learn the format {self.settings.input.format}")
        config = self.settings.model
        self.vocabulary = Vocabulary(config.max_vocab_size)
        self.noise = Noise(config.max_vocab_size, config.ns_exponent)
        self.weights = self._make_weights()
        self.trainer = Trainer(config, self.vocabulary, self.noise, self.weights)
        self.parts: dict[str, Part] = {
            "vocabulary": self.vocabulary,
            "noise": self.noise,
            "weights": self.weights,
        }
        self.lock = threading.RLock()
        self.positions: Positions = {}
        self.records = self.tokens = self.evictions = self.version = 0
        self.rejected: Counter[str] = Counter()
        self._seeds = 0

    def _make_weights(self) -> Weights:
        for name in ("subwords", "own_rows", "senses"):
            if getattr(self.settings.model, name):
                raise ConfigError(f"model.{name} does not apply to a {self.kind}: leave it unset")
        return Weights(self.settings.model, self.vocabulary)

    @abstractmethod
    def decode(self, batch: Batch) -> Decoded:
        """Parse a batch. This changes nothing."""

    @abstractmethod
    def absorb(self, decoded: Any) -> Sequence[Reject]:
        """Count what `decode` returned and start training on it. Returns any further rejects."""

    def learn(self, decoded: Decoded) -> Sequence[Reject]:
        """Take in a batch with its positions. Training may go on until `finish`. Returns all its rejects."""
        rejects = [*decoded.rejects, *self.absorb(decoded)]
        self.records += decoded.accepted
        for reject in rejects:
            self.rejected[reject.cause] += 1
        for key, position in decoded.batch.positions.items():
            self.positions[key] = position
            if position is None:
                del self.positions[key]
        self.version += 1
        return rejects

    def finish(self) -> None:
        """Wait until all that has been taken in is trained."""
        self.trainer.finish()

    def expect_idle_time(self) -> None:  # noqa: B027
        """Hear that `idle` will be called whenever the stream is quiet."""

    def idle(self) -> bool:
        """Do a moment of work that can wait. False means that there is none."""
        return False

    def end_of_input(self) -> None:  # noqa: B027
        """Learn whatever was waiting for more records."""

    def remember(self) -> None:  # noqa: B027
        """Keep what `epoch` needs of the records from here on."""

    @abstractmethod
    def epoch(self) -> Iterator[float]:
        """Make a further pass, counting nothing again, and yield the share that is done as it goes."""

    def split(self, text: str) -> list[str]:
        """The tokens of a query."""
        return text.split()

    @property
    def loss(self) -> float | None:
        """The loss of a pair in the latest batch, before that was learned."""
        return self.trainer.loss

    def next_seed(self) -> int:
        """A seed that a resumed model would give too. The 2**16 numbers after it are unused."""
        self._seeds += 1
        return (self.settings.model.seed * 0x9E3779B97F4A7C15 + (self._seeds << 16)) % (1 << 62)

    # Slots

    def admit(self, tokens: Spans, ids: Ids, first: int = 0) -> int:
        """Write the slots of the tokens from `first` on into `ids`, starting new ones, and counting nothing.

        Forgotten tokens get -1. Returns the index reached, short of the end only if the vocabulary is full.
        """
        with self.lock:
            reached, admitted = self.vocabulary.intern(tokens, ids, first, self.tokens)
            if len(admitted):
                self.start(admitted)
        return reached

    def start(self, slots: Ids) -> None:
        """Set up the slots of tokens that have just been admitted."""
        self.weights.start(slots)

    def release(self, slots: Ids) -> None:
        """Free some distinct, held slots, and wipe all that is tied to them. It scans the noise table."""
        self.finish()
        with self.lock:
            for part in reversed(self.parts.values()):
                part.wipe(slots)
            self.version += 1

    def forget(self, tokens: Iterable[str | int]) -> None:
        """Erase tokens, and keep them out from now on."""
        given = [str(token) for token in ([tokens] if isinstance(tokens, str | int) else tokens)]
        spans = _spans({*given, *(unicodedata.normalize("NFC", token) for token in given)})
        self.finish()
        with self.lock:
            slots = self.vocabulary.find(spans)
            # Rows that tokens share can bear the mark of one that was evicted, but not of one never seen.
            self.weights.erase(spans if self.evictions else self.vocabulary.tokens(slots[slots >= 0]))
            self.vocabulary.ban(spans)
            self.erase(np.sort(slots[slots >= 0]))

    def erase(self, slots: Ids) -> None:
        """Release slots so that no trace of their tokens is left."""
        self.release(slots)

    # Queries

    @cached_property
    def wv(self) -> "LiveVectors":
        """The published vectors, always as they are now."""
        from streamw2v.model.live import LiveVectors

        return LiveVectors(self)

    def lookup(self, tokens: Iterable[str | int]) -> Ids:
        """Each token's slot if it is published, or else -1."""
        with self.lock:
            slots = self.vocabulary.find(_spans(tokens))
            slots[self.vocabulary.slots["count"][slots] < self.settings.model.min_count] = -1
        return slots

    def vectors_at(self, slots: Ids) -> Floats:
        return self.weights.vectors(np.ascontiguousarray(slots, np.int32), self.weights.state())

    def published(self, among: Ids | None = None) -> Published:
        """All the published tokens, or those `among` some slots."""
        with self.lock:
            weights, records = self.weights.state(), self.vocabulary.state()["slots"]
            slots, counts = ranked(
                records if among is None else records[among], self.settings.model.min_count
            )
            slots = slots if among is None else among[slots]
            tokens = self.vocabulary.tokens(slots)
        return Published(slots, tokens, counts, self.weights.vectors(slots, weights))

    # Snapshots

    def save(self, folder: str | PathLike[str], keep: int = 3) -> None:
        """Add a snapshot to a model folder, which keeps the latest `keep`."""
        with Store(folder, keep) as store:
            store.write(self.capture()())

    @classmethod
    def load(cls, folder: str | PathLike[str], **keywords: Any) -> Self:
        """Go on from a model folder's current snapshot. Keywords replace the settings stored there."""
        return cls.restore(open_snapshot(folder, verify=True), cls._settings_from(keywords, implied=False))

    def summary(self) -> dict[str, Any]:
        """What `streamw2v info` tells of the model."""
        return {
            "kind": self.kind,
            "records": self.records,
            "tokens": self.tokens,
            "vocabulary": len(self.vocabulary),
            "evictions": self.evictions,
            "rejected": self.rejected.total(),
            "rejected_by_cause": dict(self.rejected),
            "positions": self.positions,
            "settings": self.settings.stored(),
        }

    def fixed(self) -> dict[str, Any]:
        """The choices that cannot change in a model's life, by the names that users know."""
        return {"model.vector_size": self.settings.model.vector_size}

    def capture(self, copy: Copier = np.ascontiguousarray) -> Callable[[], Snapshot]:
        """Finish training and take hold of the state. Any thread can then make the snapshot from it.

        Unless `copy` really copies each array, the model must rest until that snapshot is written.
        """
        self.finish()
        states = {
            name: {
                key: copy(v) if isinstance(v, np.ndarray) else deepcopy(v) for key, v in part.state().items()
            }
            for name, part in self.parts.items()
        }
        states["model"] = {"seeds": self._seeds, "fixed": self.fixed()}
        return partial(snapshot_of, deepcopy(self.summary()), states, self.weights, self.trainer.divergence())

    @classmethod
    def restore(cls, snapshot: Snapshot, settings: Settings | None = None) -> Self:
        """Go on from a snapshot. What `settings` has set explicitly replaces what is stored."""
        meta = snapshot.meta
        settings = (settings or Settings()).resolved(meta["settings"])
        if not meta["kind"] == settings.kind == cls.kind:
            wanted = settings.kind if settings.kind != meta["kind"] else cls.kind
            raise ConfigError(
                f"this is a model of kind {meta['kind']}, not {wanted}: use another model folder"
            )
        model, states = cls(settings), states_of(snapshot)
        model.records, model.tokens, model.evictions = meta["records"], meta["tokens"], meta["evictions"]
        model.rejected.update(meta["rejected_by_cause"])
        model.positions = deepcopy(meta["positions"])
        model._seeds = states["model"]["seeds"]
        for name, now in model.fixed().items():
            if (before := states["model"]["fixed"].get(name, now)) != now:
                raise ConfigError(
                    f"this model has {name} {before} and cannot go on with {now}: keep {before}, or start a new model"
                )
        for name, part in model.parts.items():
            if name in states:
                part.restore(states[name])
        return model

    @classmethod
    def _settings_from(cls, keywords: Mapping[str, Any], implied: bool = True) -> Settings:
        return settings_from_keywords({**(cls.implied if implied else {}), **keywords}, *cls.sections)


def _spans(tokens: Iterable[str | int]) -> Spans:
    return Spans.of([str(token).encode(errors="surrogatepass") for token in tokens])
