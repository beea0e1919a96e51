"""Loans that are out with workers."""

import time
from collections import deque
from collections.abc import Sequence
from typing import Any

import ray

from streamw2v.distributed.messages import Loan
from streamw2v.distributed.shared import Claim, SharedModel
from streamw2v.errors import Streamw2vError


class Rounds:
    """A worker has one loan at a time. Loans are settled in the order of lending, so positions never skip."""

    def __init__(self, shared: SharedModel, workers: Sequence[Any]) -> None:
        self.free = list(range(len(workers)))
        self.intact = True
        self._shared, self._workers = shared, workers
        self._out: deque[tuple[Any, int, Claim]] = deque()

    def __len__(self) -> int:
        return len(self._out)

    @property
    def awaited(self) -> Any:
        """The Ray reference to the update that is to be settled next."""
        return self._out[0][0] if self._out else None

    def start(self, loan: Loan, claim: Claim, preferred: int | None = None) -> None:
        worker = preferred if preferred in self.free else self.free[0]
        self.free.remove(worker)
        self._out.append((self._workers[worker].train.remote(loan), worker, claim))

    def settle(self) -> None:
        update = answer(self.awaited)
        _, worker, claim = self._out.popleft()
        self.intact = False
        self._shared.settle(claim, update)
        self.intact = True
        self.free.append(worker)


def arrived(references: Sequence[Any], timeout: float) -> list[Any]:
    """Wait for one of some references, which may be None."""
    wanted = [reference for reference in references if reference is not None]
    if not wanted:
        time.sleep(timeout)
    return ray.wait(wanted, timeout=timeout, fetch_local=False)[0]


def answer(reference: Any) -> Any:
    """What a worker returned. A user's error is raised as it would be in one process."""
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, Streamw2vError):
            raise error.cause from None
        raise
    except ray.exceptions.RayError as error:
        raise Streamw2vError(
            f"Ray lost a round and could not repeat it ({type(error).__name__}): see Ray's logs, "
            "and lower cluster.round_bytes if memory ran out"
        ) from error
