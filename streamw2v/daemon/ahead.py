"""Reading and decoding ahead of the thread that counts, so that it keeps up with many workers."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from streamw2v.batch import Batch, Decoded
from streamw2v.sources.base import BATCH_BYTES, Source


class ReadAhead:
    """A source's batches, decoded, in order. An error is raised in its turn."""

    def __init__(self, source: Source, decode: Callable[[Batch], Decoded], decoders: int) -> None:
        self._source, self._decode = source, decode
        self._reader = ThreadPoolExecutor(1, "reader")
        self._decoders = ThreadPoolExecutor(max(decoders, 1), "decoder")
        self._depth = 3 * decoders
        self._coming: deque[Future[Decoded | None]] = deque()
        self._bytes_read = self._bytes_taken = 0  # each has one thread that writes it

    @property
    def exhausted(self) -> bool:
        return not self._coming and self._source.exhausted

    def read(self, timeout: float) -> Decoded | None:
        """Only this thread waits for input. The others take what is ready, once a batch has come."""
        if decoded := next(self.rest(), None):
            self._look_ahead()
            return decoded
        if batch := self._source.read(timeout):
            self._look_ahead()
            return self._decode(batch)
        return None

    def rest(self) -> Iterator[Decoded]:
        """What has been read ahead."""
        while self._coming:
            if decoded := self._coming.popleft().result():
                self._bytes_taken += len(decoded.batch.records.data)
                yield decoded

    def close(self) -> None:
        """Drop what has been read ahead, and let go of the source."""
        self._reader.shutdown(cancel_futures=True)
        self._decoders.shutdown(cancel_futures=True)
        self._coming.clear()

    def _look_ahead(self) -> None:
        while len(self._coming) < self._depth:
            self._coming.append(self._decoders.submit(self._decoded, self._reader.submit(self._read_if_room)))

    def _read_if_room(self) -> Batch | None:
        """One huge record makes a huge batch, so their number alone is no bound."""
        if self._bytes_read - self._bytes_taken > self._depth * BATCH_BYTES:
            return None
        batch = self._source.read(0)
        self._bytes_read += len(batch.records.data) if batch else 0
        return batch

    def _decoded(self, reading: Future[Batch | None]) -> Decoded | None:
        batch = reading.result()
        return self._decode(batch) if batch else None
