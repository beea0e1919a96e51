from typing import Any

from streamw2v.config.base import Duration, Section

# Where click sessions want other `model` settings than text does.
SESSION_MODEL_DEFAULTS: dict[str, Any] = {}


class SessionsConfig(Section):
    gap: Duration = 1800.0
    """A key's session closes after this long without an event."""
