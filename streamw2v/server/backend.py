"""What the HTTP layer asks of the process that it runs in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self

from prometheus_client import CollectorRegistry

from streamw2v.server.activity import Activity
from streamw2v.vectors import Vectors

Role = Literal["daemon", "replica"]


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
    role: Role
    kind: str
    vector_size: int
    records: int
    tokens: int
    published: int
    rejected: int
    snapshot: int | None = None

    @classmethod
    def of(
        cls, role: Role, summary: Mapping[str, Any], vectors: Vectors, snapshot: int | None = None
    ) -> Self:
        """From a model's summary, which its snapshots hold too."""
        totals = {key: summary[key] for key in ("kind", "records", "tokens", "rejected")}
        return cls(role, vector_size=vectors.vector_size, published=len(vectors), snapshot=snapshot, **totals)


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
