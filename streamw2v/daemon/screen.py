"""Telling a burst of bad records from a wrong setting, before the position moves past either."""

import logging
from collections import Counter
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Decoded, Reject
from streamw2v.errors import InputError

log = logging.getLogger(__name__)

_GOOD_OFFSETS = 19  # one good record makes up for this many bad ones: "nearly everything" is over 95%
_GRACE = 100  # a stretch this short is never held back
_RECOVERY = 5  # good records in a row that are no strays
_HELD_BYTES = 256 << 20
_OVERHEAD = 500  # bytes of objects for each held batch and reject
_HARMLESS = {"tombstone", "oversized_token"}  # the first is normal; after the second, its record is learned


class Screen:
    """Holds batches back while they end in a stretch of rejects, and stops at a stretch that goes on.

    In a finite input each file is also judged as a whole, since a small one is over before any limit is met.
    """

    def __init__(self, stop_after: int | Literal["never"], *, finite: bool) -> None:
        self._held: list[Decoded] = []
        self._stop_after = stop_after
        self._finite = finite
        self._held_bytes = 0
        self._stretch = 0  # bad records that good ones have not made up for
        self._good_in_a_row = self._good_in_stretch = 0
        self._warned = False
        self._origin: str | None = None
        self._whole = True  # whether the next two count from the start of this file, or of this run
        self._good = self._bad = 0

    def admit(self, decoded: Decoded) -> list[Decoded]:
        """The batches to learn now, in order."""
        if self._stop_after == "never":
            return [decoded]
        batch, faults = decoded.batch, _faults(decoded)
        if self._finite and batch.records.size and batch.origin != self._origin:
            self._judge_file()
            self._origin, self._whole, self._good, self._bad = batch.origin, batch.first_line == 0, 0, 0
        self._good += decoded.accepted
        self._bad += len(faults)
        self._held.append(decoded)
        content = int((batch.records.ends - batch.records.starts).sum())
        self._held_bytes += content + _OVERHEAD * (len(decoded.rejects) + 1)
        longest = self._extend_stretch(decoded, faults)
        if not faults and (self._burst_is_over or len(self._held) == 1):
            return self._release()
        if longest >= self._stop_after or self._held_bytes > _HELD_BYTES:
            raise self._refusal("nearly all records are being rejected")
        return [] if self._stretch > _GRACE or self._unproven else self._release()

    def caught_up(self) -> list[Decoded]:
        """No more input is ready."""
        released = self._release() if self._burst_is_over else []
        if not self._warned and sum(len(_faults(decoded)) for decoded in self._held) > _GRACE:
            self._warned = True
            log.warning("Learning waits for good records, since %s", self._describe("most are rejected"))
        return released

    def end(self) -> list[Decoded]:
        """A finite input has ended."""
        self._judge_file()
        return self._release()

    @property
    def _burst_is_over(self) -> bool:
        """The first good record ends it. Once that has proved to be a stray, it takes several."""
        return self._good_in_a_row >= min(max(self._good_in_stretch, 1), _RECOVERY)

    @property
    def _unproven(self) -> bool:
        return self._bad > _GOOD_OFFSETS * self._good and (self._whole or self._bad > _GRACE)

    def _extend_stretch(self, decoded: Decoded, faults: list[Reject]) -> int:
        """Follow the stretch record by record, so that batch sizes do not matter. Returns its peak."""
        if faults:
            records = decoded.batch.records
            steps = np.where(records.ends > records.starts, -_GOOD_OFFSETS, 0)
            steps[[fault.record for fault in faults]] = 1
        else:
            steps = np.array([-_GOOD_OFFSETS * decoded.accepted])
        sums = self._stretch + np.cumsum(steps)
        lengths = sums - np.minimum.accumulate(np.minimum(sums, 0))
        self._stretch = int(lengths[-1])
        good = np.minimum(steps, 0) // -_GOOD_OFFSETS
        self._good_in_a_row = _count_since(steps > 0, good, self._good_in_a_row)
        self._good_in_stretch = _count_since(lengths <= _GRACE, good, self._good_in_stretch)
        return int(lengths.max())

    def _judge_file(self) -> None:
        if self._held and self._unproven:
            raise self._refusal(f"{self._bad:,} of {self._good + self._bad:,} records were rejected")

    def _release(self) -> list[Decoded]:
        released, self._held, self._held_bytes, self._warned = self._held, [], 0, False
        return released

    def _refusal(self, problem: str) -> InputError:
        return InputError(self._describe(problem))

    def _describe(self, problem: str) -> str:
        faults = [(decoded.batch, fault) for decoded in self._held for fault in _faults(decoded)]
        cause = Counter(fault.cause for _, fault in faults).most_common(1)[0][0]
        batch, first = next((batch, fault) for batch, fault in faults if fault.cause == cause)
        return (
            f"{problem} as {cause}, starting at {batch.locate(first.record)}: {first.detail}. "
            "Mend that and run again to read them anew, or pass them with --set rejects.stop_after=never"
        )


def _faults(decoded: Decoded) -> list[Reject]:
    return [reject for reject in decoded.rejects if reject.cause not in _HARMLESS]


def _count_since(resets: NDArray[np.bool_], counts: NDArray[np.int64], before: int) -> int:
    """Go on adding `counts` to a sum that starts again after each of `resets`."""
    if resets.any():
        return int(counts[np.flatnonzero(resets)[-1] + 1 :].sum())
    return before + int(counts.sum())
