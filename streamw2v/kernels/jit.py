"""The one wrapper around numba's `njit`: its settings, and a compile cache that cannot go stale."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import register_jitable

log = logging.getLogger(__name__)

F = TypeVar("F", bound=Callable[..., Any])

_SETTINGS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SIBLING_IMPORT = re.compile(r"^from streamw2v\.kernels\.(\w+) import", re.MULTILINE)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It runs without the GIL and is cached on disk."""
    compiled = numba.njit(**_SETTINGS)(function)
    # numba reads its cache folder from a global, once, when caching is switched on.
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_root() / _digest(Path(function.__code__.co_filename)))
    try:
        with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
            compiled._cache = _QuickCache(function)
    finally:
        numba.config.CACHE_DIR = theirs
    return cast(F, compiled)


def helper(function: F) -> F:
    """Compile a function that only kernels call, and have LLVM inline it into them.

    A helper cannot allocate arrays or return them: it keeps no reference counts, which are atomic and slow.
    """
    return cast(F, register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation by the LLVM code that it emits. Constant arguments arrive as literal types."""
    return cast(Callable[..., Any], numba_intrinsic(prefer_literal=True)(definition))


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """numba's own cache imports all that compiling needs, even on a hit. That is a quarter of our start-up."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _cache_root() -> Path:
    base = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(base or os.path.expanduser("~/.cache")) / "streamw2v"  # noqa: PTH111 (Path's own can raise)


@cache
def _digest(module: Path) -> str:
    """Identify all that a module's machine code depends on. numba's own key misses imports and settings."""
    source = module.read_text(encoding="utf-8")
    imports = [_digest(Path(__file__).with_name(f"{name}.py")) for name in _SIBLING_IMPORT.findall(source)]
    settings = (numba.__version__, numba.config.BOUNDSCHECK, numba.config.CPU_NAME, numba.config.CPU_FEATURES)
    return hashlib.sha256(repr((source, imports, settings)).encode()).hexdigest()[:16]


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when one of our kernels is missing from the cache."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.said = True
            log.info("Compiling kernels for this machine. This takes some seconds, and only the first time.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
