"""What the parts of a model have in common."""

import math
import mmap
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamw2v.batch import Ids
from streamw2v.errors import ConfigError

State = Mapping[str, Any]
"""Arrays and JSON values by name."""

Copier = Callable[[NDArray[Any]], NDArray[Any]]

_HUGE_PAGE = 2 << 20
_COPIERS, _SHARED_COPY = 4, 16 << 20


class Part(Protocol):
    def state(self) -> State:
        """All that a snapshot must hold. Arrays are views: the model copies them if it has to."""

    def restore(self, state: State) -> None:
        """Take over a state, on a new part. Its arrays are read-only and must be copied."""

    def wipe(self, slots: Ids) -> None:
        """Erase all that is tied to some slots."""


def reserve(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """A page-aligned array of zeros that takes up memory only where it is written."""
    count = math.prod(shape)
    size = count * np.dtype(dtype).itemsize
    try:
        pages = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE)
    except (OSError, OverflowError) as error:
        raise ConfigError(
            f"this machine cannot hold {size / 1e9:.0f} GB: lower model.max_vocab_size or model.vector_size"
        ) from error
    if size > _HUGE_PAGE:
        with suppress(AttributeError, OSError):  # Linux alone has huge pages
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, dtype, count).reshape(shape)


def copy_into(target: NDArray[Any], source: NDArray[Any]) -> None:
    """Fill a contiguous array of the same size and type. Threads share a large one, and its page faults."""
    into, out_of = target.reshape(-1).view(np.uint8), source.ravel().view(np.uint8)
    if source.nbytes < _SHARED_COPY:
        into[:] = out_of
        return
    with ThreadPoolExecutor(_COPIERS) as pool:
        list(pool.map(np.copyto, np.array_split(into, _COPIERS), np.array_split(out_of, _COPIERS)))
