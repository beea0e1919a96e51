"""What every source does."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from streamw2v.batch import Batch, Positions

BATCH_BYTES = 1 << 20


@dataclass(frozen=True)
class SourceStatus:
    reachable: bool = True
    lag: dict[str, int] = field(default_factory=dict)  # unread messages by partition, or bytes by file
    progress: tuple[int, int] | None = None  # bytes read and bytes to read, if the input has a known end
    obstacle: str | None = None  # what else keeps the records from being learned


class Source(ABC):
    """Hands out records in order, from the positions that it was opened with."""

    exhausted = False  # true once a finite source has handed out its last batch

    @abstractmethod
    def read(self, timeout: float) -> Batch | None:
        """Up to a few `BATCH_BYTES` of the records that are ready, or None after `timeout` seconds.

        From files that do not change, the batches depend on the position alone, so a resumed run repeats them.
        """

    @abstractmethod
    def status(self) -> SourceStatus:
        """The last known state. It never blocks, and any thread may call it."""

    def commit(self, positions: Positions) -> None:  # noqa: B027 (most sources have nobody to tell)
        """Learn that a snapshot holds `positions`. Any thread may call it, and failure is only logged."""

    @abstractmethod
    def close(self) -> None: ...
