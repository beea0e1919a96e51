"""The one wrapper around numba's `njit`: its settings, and a compile cache that cannot go stale."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding as llvm
from numba.core import event
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator
from numba.core.environment import Environment
from numba.core.runtime import _nrt_python
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import register_jitable

log = logging.getLogger(__name__)

F = TypeVar("F", bound=Callable[..., Any])

_SETTINGS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SIBLING_IMPORT = re.compile(r"^from streamw2v\.kernels\.(\w+) import", re.MULTILINE)


def kernel(function: F) -> F:
    """Compile a function that only Python calls. It runs without the GIL and is cached on disk."""
    compiled = numba.njit(**_SETTINGS)(function)
    # numba reads its cache folder from a global, once, when caching is switched on.
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_cache_root() / _digest(Path(function.__code__.co_filename)))
    try:
        with suppress(RuntimeError):  # it is not writable, so each process compiles for itself
            compiled._cache = _QuickCache(function)
    finally:
        numba.config.CACHE_DIR = theirs
    # numba refuses to compile a call to a `partial`. The cache keeps nothing that another kernel could link to.
    return cast(F, update_wrapper(partial(compiled), function))


def helper(function: F) -> F:
    """Compile a function that only kernels call, and have LLVM inline it into them.

    A helper cannot allocate arrays or return them: it keeps no reference counts, which are atomic and slow.
    """
    return cast(F, register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation by the LLVM code that it emits. Constant arguments arrive as literal types."""
    return cast(Callable[..., Any], numba_intrinsic(prefer_literal=True)(definition))


class _MachineCode(CompileResultCacheImpl):  # type: ignore[misc]
    """Stores only what a call from Python needs. The rest takes longer to load than the code does."""

    _locator_classes = (UserProvidedCacheLocator,)  # numba's other places lack our digest, so they go stale

    def reduce(self, result: Any) -> tuple[Any, ...]:
        (name, kind, (code, _bitcode)), *details, environments = super().reduce(result)
        # Bitcode is for linking into other kernels, but numba also learns from it that the entry point exists.
        outline = llvm.parse_assembly(f'@"{result.fndesc.llvm_cpython_wrapper_name}" = global i8 0')
        return (name, kind, (code, outline.as_bitcode())), *details, tuple(map(_detached, environments))


def _detached(environment: Any) -> Any:
    """An inlined function's constants without its globals, whose module a load would have to import."""
    copy = Environment({"__name__": "builtins"})
    copy.env_name, copy.consts[:] = environment.env_name, environment.consts
    return copy


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """numba's own cache imports and compiles all that compiling needs, even on a hit."""

    _impl_class = _MachineCode

    def load_overload(self, signature: Any, context: Any) -> Any:
        _link_runtime()
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


@cache
def _link_runtime() -> None:
    """Name the C half of numba's runtime to LLVM. Each kernel holds its own copy of the compiled half."""
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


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
        dispatcher = started.data["dispatcher"]
        if self.said or not dispatcher.py_func.__module__.startswith(__package__):
            return
        self.said = True
        if isinstance(dispatcher._cache, _QuickCache):
            log.info("Compiling kernels for this kind of job. It takes some seconds, and they are kept")
        else:
            log.warning(
                "Compiling kernels anew in each run, because %s cannot be written: "
                "set NUMBA_CACHE_DIR to a folder that can",
                _cache_root(),
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
