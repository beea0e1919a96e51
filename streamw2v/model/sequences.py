"""Incremental skip-gram over sequences of tokens, whatever they were decoded from."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streamw2v.batch import Folded, Ids, Offsets, Sequences, Spans
from streamw2v.config import Settings
from streamw2v.kernels.tokens import unfold
from streamw2v.model.base import StreamingModel
from streamw2v.model.counts import Counts
from streamw2v.model.history import History, Spool
from streamw2v.model.seats import Seated
from streamw2v.model.trainer import Trainer
from streamw2v.model.vocabulary import folded
from streamw2v.model.weights import Weights

# Rehearsal takes small steps and hardly ages the rows, so that news always counts for more.
_REHEARSAL_PACE, _REHEARSAL_WEAR = 0.4, 0.05
_IDLE_REPLAYS = 5  # rehearsals of each token, at most, under `replay: auto`
_MOST_FOLDED = 16  # tokens of a batch for each slot: a third of the usual half-life
_PIECE = 1 << 16  # tokens that a worker rehearses at a time


class SequenceModel(StreamingModel):
    """Counts online, evicts, trains and rehearses. Subclasses say where the sequences come from."""

    def __init__(self, settings: Settings | None = None, /, **keywords: Any) -> None:
        self._reviewed: list[Seated] = []
        super().__init__(settings, **keywords)
        config = self.settings.model
        self.counts = Counts(config, self.vocabulary, self.noise)
        self.history = History(config.replay_size, self.vocabulary.slots, self.weights.inputs)
        self.parts["counts"] = self.counts
        if config.replay:
            self.parts["history"] = self.history
        self._has_idle_time = False
        self._spool: Spool | None = None
        if config.senses:
            from streamw2v.model.senses import SenseModel

            senses = SenseModel(config, self.vocabulary, self.weights)
            self.parts["senses"] = self.trainer.senses = senses
            self._reviewed.append(senses)

    def _make_weights(self) -> Weights:
        config = self.settings.model
        if config.subwords:
            from streamw2v.model.subwords import SubwordWeights

            return SubwordWeights(config, self.vocabulary)
        if config.own_rows:
            from streamw2v.model.hashed import HashedWeights

            weights = HashedWeights(config, self.vocabulary, config.own_rows)
            self._reviewed.append(weights)
            return weights
        return Weights(config, self.vocabulary)

    def fixed(self) -> dict[str, Any]:
        config = self.settings.model
        names = ["subwords", "own_rows"]
        names += ["shared_rows"] if config.subwords or config.own_rows else []
        names += ["senses", "sense_words"] if config.senses else []
        return super().fixed() | {f"model.{name}": getattr(config, name) for name in names}

    def learn_sequences(self, tokens: Spans, offsets: Offsets, fold: Folded | None = None) -> None:
        """Count some tokens, and start training on the sequences that `offsets` divides them into."""
        if not tokens.size:
            return
        position, seed, used = self.tokens, self.next_seed(), self.vocabulary.used
        sequences = Sequences(self._slots_of(tokens, fold), offsets)
        self.trainer.expect_rows(self.vocabulary.used - used)
        for part in self._reviewed:
            if part.seats.due(self.tokens):
                self.finish()
                with self.lock:
                    part.review(self.tokens)
        self.trainer.measure(sequences, seed)
        self.trainer.train(sequences, self.counts.threshold, seed, position)
        self.retain(sequences, position)

    def _slots_of(self, tokens: Spans, fold: Folded | None) -> Ids:
        """Count a batch. Folded, a token's sightings all come at its first, and can fade before the batch ends."""
        if tokens.size > _MOST_FOLDED * self.vocabulary.capacity:
            return self.count(tokens, np.ones(tokens.size, np.int64))
        listed, times, places = fold or folded(tokens)
        ids = np.empty_like(places)
        unfold(self.count(listed, times), places, ids)
        return ids

    def retain(self, sequences: Sequences, position: int) -> None:
        """Keep counted sequences for further epochs and for rehearsal."""
        if self._spool:
            self._spool.append(sequences)
        replay = self.settings.model.replay
        if replay == "auto":
            if self._has_idle_time or len(self.history):
                self.history.append(sequences, position)
                owed = self.history.owed + _IDLE_REPLAYS * len(sequences.ids)
                self.history.owed = min(owed, _IDLE_REPLAYS * len(self.history))
        elif replay:
            self.history.append(sequences, position)
            self.history.owed = self.history.owed % 1 + replay * len(sequences.ids)
            while self._rehearse():
                pass

    def count(self, tokens: Spans, times: Offsets) -> Ids:
        """Count tokens so many `times`. Gives their slots, or -1 if they were not admitted or have left again."""
        ids, done, evictions = np.empty(tokens.size, np.int32), 0, self.evictions
        self.counts.tick()
        with self.lock:
            while done < tokens.size:
                reached = self.admit(tokens, ids, done)
                self.counts.add(ids[done:reached], times[done:reached], self.next_seed())
                done = reached
                leaving = self.counts.least() if done < tokens.size else self.counts.expired()
                if leaving is not None and len(leaving):
                    self.release(leaving)
                    self.evictions += len(leaving)
        if self.evictions > evictions:
            ids[self.vocabulary.slots["born"][ids] > self.tokens + np.arange(len(ids))] = -1
        self.tokens += int(times.sum())
        return ids

    def start(self, slots: Ids) -> None:
        super().start(slots)
        self.counts.welcome(slots)

    def erase(self, slots: Ids) -> None:
        super().erase(slots)
        self.history.erase(slots)

    def expect_idle_time(self) -> None:
        self._has_idle_time = True

    def idle(self) -> bool:
        return self._rehearse()

    def remember(self) -> None:
        self._spool = Spool(self.tokens, self.vocabulary.slots, self.weights.inputs)

    def remembered(self, tokens: int) -> Iterator[tuple[Sequences, float]]:
        """What `remember` has kept, shuffled, about `tokens` at a time, each with the share then done."""
        if self._spool:
            yield from self._spool.shuffled(tokens, self.next_seed())

    def epoch(self) -> Iterator[float]:
        for sequences, done in self.remembered(_PIECE * self.trainer.workers):
            self._train_again(sequences, self.trainer)
            yield done
        self.finish()

    def _rehearse(self) -> bool:
        tokens = min(int(self.history.owed), _PIECE * self.trainer.workers)
        if tokens:
            self.history.owed -= tokens
            gentle = self.trainer.slowed(_REHEARSAL_PACE, _REHEARSAL_WEAR)
            self._train_again(self.history.sample(tokens, self.next_seed()), gentle)
        return tokens > 0

    def _train_again(self, sequences: Sequences, trainer: Trainer) -> None:
        trainer.train(sequences, self.counts.threshold, self.next_seed())
        self.version += 1
