"""How counts age: they fade, the least give way when the vocabulary is full, and the unseen expire."""

import time

import numpy as np

from streamw2v.batch import Ids, Offsets
from streamw2v.config import ModelConfig
from streamw2v.model.noise import Noise
from streamw2v.model.parts import State
from streamw2v.model.vocabulary import Vocabulary

_AUTO_HALF_LIFE = 50  # tokens for each slot
_SWEEPS = 16  # in a half-life, and in the time to expiry
_EVICTED_SHARE = 1 / 32


class Counts:
    """Keeps the vocabulary's weights and the noise table in step with the stream.

    Eviction is Space-Saving (Metwally et al. 2005) over faded counts: a newcomer is credited with the standing
    of those that made way for it, so it can overtake tokens that were popular once.
    """

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, noise: Noise) -> None:
        self._vocabulary, self._noise = vocabulary, noise
        half_lives = {"auto": _AUTO_HALF_LIFE * config.max_vocab_size, "off": np.inf}
        self._half_life = (
            half_lives[config.half_life] if isinstance(config.half_life, str) else config.half_life
        )
        self._sample, self._expire_after = config.sample, config.expire_after
        self.total = 0.0  # all sightings, faded
        self._unfaded = 0  # sightings since the last fade
        self._credit = 0.0
        self._clock = self._swept = 0.0  # seconds of the stream's life; it runs only if tokens expire
        self._wall_time: float | None = None

    @property
    def threshold(self) -> float:
        """The weight above which a token is thinned out."""
        return self._sample * self.total

    def welcome(self, slots: Ids) -> None:
        if self._credit:
            self._vocabulary.slots["credit"][slots] = self._credit

    def add(self, ids: Ids, times: Offsets, seed: int) -> None:
        """Count each id so many `times`."""
        stale, sightings = self.total > 0 and self._noise.stale, int(times.sum())
        self._noise.follow(ids, self._vocabulary.count(ids, times, self._clock), seed)
        self.total += sightings
        self._unfaded += sightings
        if self._unfaded >= max(self._half_life / _SWEEPS, self._vocabulary.used):
            self._fade()
        if stale or self._noise.stale:
            held = self._vocabulary.held()
            self._noise.rebuild(held, self._vocabulary.slots["weight"][held], seed)

    def least(self) -> Ids:
        """The slots that a full vocabulary gives up."""
        slots = self._vocabulary.slots
        standing = slots["weight"] + slots["credit"]
        last = int(len(standing) * _EVICTED_SHARE)
        self._credit = float(np.partition(standing, last)[last])
        below, level = np.flatnonzero(standing < self._credit), np.flatnonzero(standing == self._credit)
        return np.concatenate([below, level])[: last + 1].astype(np.int32)

    def tick(self) -> None:
        """Advance the clock. A pause counts for half the time to expiry at most, so an outage empties nothing."""
        if self._expire_after:
            now = time.time()
            self._clock += min(max(now - (self._wall_time or now), 0), self._expire_after / 2)
            self._wall_time = now

    def expired(self) -> Ids | None:
        """The slots that have gone unseen for too long, when it is time to look."""
        if not self._expire_after or self._clock - self._swept < self._expire_after / _SWEEPS:
            return None
        self._swept = self._clock
        held = self._vocabulary.held()
        return held[self._vocabulary.slots["seen"][held] < self._clock - self._expire_after]

    def wipe(self, slots: Ids) -> None:
        pass

    def state(self) -> State:
        return {name.lstrip("_"): getattr(self, name) for name in _STATE}

    def restore(self, state: State) -> None:
        for name in _STATE:
            setattr(self, name, state[name.lstrip("_")])

    def _fade(self) -> None:
        factor = max(0.5 ** (self._unfaded / self._half_life), 1e-3)  # never to nothing
        slots = self._vocabulary.slots[: self._vocabulary.used]
        slots["weight"] *= factor
        slots["credit"] *= factor
        self._noise.fade(factor)
        self.total, self._credit, self._unfaded = self.total * factor, self._credit * factor, 0


_STATE = ("total", "_unfaded", "_credit", "_clock", "_swept", "_wall_time")
