"""The driver's loop: rounds are read, screened, lent and settled, each step in the order of the input."""

import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from streamw2v.batch import Decoded, Positions
from streamw2v.config import Config, SourceConfig
from streamw2v.daemon.dead_letters import DeadLetters
from streamw2v.daemon.learner import has_backlog, screen_for
from streamw2v.distributed.intake import Dealt, Partitioned
from streamw2v.distributed.messages import Tally
from streamw2v.distributed.rounds import Rounds, answer, arrived
from streamw2v.distributed.shared import SharedModel
from streamw2v.errors import Streamw2vError
from streamw2v.model import StreamingWord2Vec
from streamw2v.sources.base import SourceStatus

log = logging.getLogger(__name__)

_WAIT = 0.1
_PATIENCE = 30.0  # seconds that a worker may take to answer, and one more for each MB of a round
_GIVING_UP = 6  # times that
_TOKEN_BYTES = 6


class ClusterLearner:
    """A worker reads its next round while the driver settles its last, so neither waits for the other."""

    def __init__(
        self,
        source: SourceConfig,
        config: Config,
        model: StreamingWord2Vec,
        dead_letters: DeadLetters,
        intake: Dealt | Partitioned,
    ) -> None:
        self._intake, workers = intake, intake.workers
        self.exhausted = False
        self._model, self._dead_letters = model, dead_letters
        self._workers, self._round_bytes = len(workers), config.cluster.round_bytes
        # The others' rounds, which a worker knows nothing of, hold at most this share of the tokens learned.
        self._unseen = max(4 / len(workers) ** 1.5, 0.25)
        self._shared = SharedModel(model)
        self._rounds = Rounds(self._shared, workers)
        self._screen = screen_for(source, config)
        self._reading: deque[tuple[int, Any]] = deque()  # a worker, and the Ray reference to its answer
        self._held: deque[tuple[int, Tally]] = deque()  # until the screen has passed all their batches
        self._passed = 0  # batches of those
        self._ready: deque[tuple[int, Tally]] = deque()
        self._last_batch = self._last_answer = time.monotonic()
        self._patience, self._stalled = _PATIENCE + self._round_bytes / 1e6, False

    @property
    def intact(self) -> bool:
        return self._rounds.intact

    def step(self, *, spare_work: bool) -> None:
        self._request()
        dealt = isinstance(self._intake, Dealt) and bool(self._reading)
        quiet = not dealt and (self._intake.exhausted or not has_backlog(self.status(), self._last_batch))
        if quiet:
            self._release(self._screen.end() if self._intake.exhausted else self._screen.caught_up())
        done = quiet and not (self._ready or self._rounds)
        if done and self._intake.exhausted and not self.exhausted:
            self.exhausted = True
            return
        rehearsing = done and spare_work and self._model.idle()
        self._model.finish()
        self._advance(0 if rehearsing else _WAIT)

    def epoch(self) -> Iterator[float]:
        for sequences, done in self._model.remembered(max(int(self._size()) // _TOKEN_BYTES, 1 << 16)):
            while not self._rounds.free:
                self._advance(_WAIT)
                yield done
            self._rounds.start(*self._shared.lend_again(sequences))
            yield done

    def finish(self) -> None:
        while self._reading or self._ready or self._rounds:
            if self._stalled:
                log.warning("The records that are under way are left for the next run")
                return
            self._advance(_WAIT)

    def status(self) -> SourceStatus:
        status = self._intake.status()
        return replace(status, obstacle="a worker does not answer") if self._stalled else status

    def commit(self, positions: Positions) -> None:
        self._intake.commit(positions)

    def _size(self) -> float:
        """Bytes for a round. A young model changes fast, so its workers must hear of each other soon."""
        share = self._unseen * self._model.tokens * _TOKEN_BYTES / max(self._workers - 1, 1)
        return min(max(share, 1), self._round_bytes)

    def _request(self) -> None:
        busy = {worker for worker, _ in (*self._reading, *self._ready)}
        for worker in range(self._workers):
            if worker not in busy and (reference := self._intake.request(worker, self._size())):
                self._reading.append((worker, reference))

    def _advance(self, timeout: float) -> None:
        """Take in the next answer and lend what can be lent."""
        self._lend()
        reading = self._reading[0][1] if self._reading else None
        answers = arrived([self._rounds.awaited, reading], timeout)
        self._watch(answered=bool(answers) or not (self._reading or self._rounds))
        if reading in answers:
            try:
                self._receive(*self._reading.popleft())
            except Exception:
                self._reading.clear()  # nothing after it may be learned
                raise
        elif answers:
            self._rounds.settle()
        self._lend()

    def _watch(self, *, answered: bool) -> None:
        if answered:
            self._last_answer, self._stalled = time.monotonic(), False
        silence = time.monotonic() - self._last_answer
        if silence > _GIVING_UP * self._patience:
            raise Streamw2vError(f"a worker has not answered for {silence:.0f} s: check the Ray cluster")
        if silence > self._patience and not self._stalled:
            self._stalled = True
            log.warning("A worker has not answered for %.0f s", silence)

    def _receive(self, worker: int, reference: Any) -> None:
        reading = answer(reference)
        self._intake.receive(worker, reading)
        for record in reading.logs:
            log.handle(record)
        if reading.tally.receipts:
            self._last_batch = time.monotonic()
            self._held.append((worker, reading.tally))
        for receipt in reading.tally.receipts:
            self._dead_letters.add(receipt.batch, receipt.rejects)
            self._release(self._screen.admit(receipt))

    def _release(self, passed: Sequence[Decoded]) -> None:
        self._passed += len(passed)
        while self._held and self._passed >= len(self._held[0][1].receipts):
            self._ready.append(self._held.popleft())
            self._passed -= len(self._ready[-1][1].receipts)

    def _lend(self) -> None:
        while (
            self._ready
            and self._rounds.free
            and self._shared.lent_tokens <= self._unseen * self._model.tokens
        ):
            worker, tally = self._ready.popleft()
            self._rounds.start(*self._shared.lend(tally), preferred=worker)
