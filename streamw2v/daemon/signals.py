"""Turning signals into a request to stop."""

import signal
from types import FrameType


class Stop:
    """SIGTERM and a first Ctrl-C set `requested`. A second Ctrl-C ends the process at once.

    A second SIGTERM does not, since supervisors such as `timeout` send it to both the process and its group.
    """

    def __init__(self) -> None:
        self.requested = False
        signal.signal(signal.SIGTERM, self._request)
        signal.signal(signal.SIGINT, self._request)

    def _request(self, number: int, frame: FrameType | None) -> None:
        self.requested = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)
