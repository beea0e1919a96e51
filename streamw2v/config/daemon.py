from typing import Literal

from streamw2v.config.base import Count, Duration, Section


class SnapshotConfig(Section):
    every: Duration = 300.0
    """Time between snapshots, while there is something new."""
    keep: Count = 3
    """Snapshots kept."""
    mirror: str | None = None
    """An fsspec URL that each snapshot is copied to."""


class RejectsConfig(Section):
    stop_after: Count | Literal["never"] = 20_000
    """Stop after this many rejected records with hardly a good one among them; `never` passes any input."""


class LogConfig(Section):
    format: Literal["plain", "json"] = "plain"
    """How log lines are written to standard error."""
