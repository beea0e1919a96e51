from typing import Annotated, Self

from pydantic import Field, model_validator

from streamw2v.config.base import Count, Section


class ClusterConfig(Section):
    workers: Annotated[Count, Field(le=1024)] | None = None
    """Ray actors to spread the input over, each with `model.workers` threads. Unset, one process trains."""
    address: Annotated[str, Field(pattern=r"^(auto|[^/\s]+:\d{1,5})$")] | None = None
    """The Ray cluster to join, as `host:port` or `auto`. Unset, one is started on this machine."""
    round_bytes: Annotated[Count, Field(le=1 << 30)] = 16_000_000
    """The most input that a worker learns between two exchanges. A young model exchanges more often."""

    @model_validator(mode="after")
    def _address_needs_workers(self) -> Self:
        if self.address and not self.workers:
            raise ValueError("cluster.address does nothing alone: set cluster.workers too")
        return self
