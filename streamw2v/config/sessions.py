from typing import Annotated, Any

from pydantic import Field

from streamw2v.config.base import Count, Duration, Section

# Where click sessions want other `model` settings than text does.
SESSION_MODEL_DEFAULTS: dict[str, Any] = {"alpha": 0.55, "sample": 0.01, "init_scale": 20, "replay": 0}


class SessionsConfig(Section):
    gap: Duration = 1800.0
    """A key's session closes after this long without an event."""
    max_events: Annotated[Count, Field(ge=16, le=1 << 30)] = 2_000_000
    """The most events held in open sessions. Past it, those that have been quiet longest close early."""
