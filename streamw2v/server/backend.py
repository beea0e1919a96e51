"""What the HTTP layer asks of the process that it runs in."""

from dataclasses import dataclass
from typing import Literal, Protocol

from prometheus_client import CollectorRegistry

from streamw2v.server.activity import Activity
from streamw2v.vectors import Vectors


class Monitor(Protocol):
    """The state of a process. Any thread may ask, and no answer blocks or holds a secret."""

    @property
    def registry(self) -> CollectorRegistry: ...

    def health(self) -> str | None:
        """Why the process needs a restart, if it does."""

    def readiness(self) -> str | None:
        """Why it should get no traffic now, if it should not."""

    def lag(self) -> tuple[int, str] | None:
        """How much input is unread and in what unit, if that is known."""


@dataclass(frozen=True)
class Info:
    role: Literal["daemon", "replica"]
    kind: str
    vector_size: int
    records: int
    tokens: int
    published: int
    rejected: int
    snapshot: int | None = None


class Backend(Protocol):
    """A model to answer from. Any thread may ask."""

    @property
    def monitor(self) -> Monitor: ...

    @property
    def activity(self) -> Activity: ...

    def vectors(self) -> Vectors:
        """The newest vectors. A request asks once, so that it sees one snapshot."""

    def split(self, text: str) -> list[str]:
        """Tokenise a query as the model's input is."""

    def info(self) -> Info: ...
