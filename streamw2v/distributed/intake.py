"""How input reaches the workers: the driver deals files out, and each worker reads its own Kafka partitions."""

from collections.abc import Sequence
from typing import Any

from streamw2v.batch import Positions
from streamw2v.distributed.actor import Reading, batches
from streamw2v.sources.base import Source, SourceStatus


class Dealt:
    def __init__(self, source: Source, workers: Sequence[Any]) -> None:
        self._source, self.workers = source, workers
        self.status, self.commit = source.status, source.commit

    @property
    def exhausted(self) -> bool:
        return self._source.exhausted

    def request(self, worker: int, size: float) -> Any:
        """Have a worker read about `size` bytes. Returns the Ray reference to its `Reading`, or None."""
        if progress := self.status().progress:  # so that the workers finish together
            size = min(size, max(progress[1] - progress[0], 1) / len(self.workers))
        dealt = list(batches(self._source, size, 0))
        return self.workers[worker].read_dealt.remote(dealt) if dealt else None

    def receive(self, worker: int, reading: Reading) -> None:
        pass


class Partitioned:
    exhausted = False

    def __init__(self, positions: Positions, workers: Sequence[Any]) -> None:
        self.workers = workers
        self._positions = [dict(positions)] * len(workers)
        self._statuses = [SourceStatus(reachable=False)] * len(workers)

    def request(self, worker: int, size: float) -> Any:
        return self.workers[worker].read_own.remote(self._positions[worker], size)

    def receive(self, worker: int, reading: Reading) -> None:
        assert reading.status
        self._positions[worker] = reading.tally.advance(self._positions[worker])
        self._statuses[worker] = reading.status

    def status(self) -> SourceStatus:
        lag = {partition: lag for status in self._statuses for partition, lag in status.lag.items()}
        return SourceStatus(all(status.reachable for status in self._statuses), lag)

    def commit(self, positions: Positions) -> None:
        for worker in self.workers:
            worker.commit.remote(positions)

    def close(self) -> None:
        import ray

        ray.wait([worker.close.remote() for worker in self.workers], num_returns=len(self.workers), timeout=5)
