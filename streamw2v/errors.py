"""Errors that a user can act on. Each message is one line that names the cause and the remedy."""

from importlib import import_module
from types import ModuleType


class Streamw2vError(Exception):
    """The command line prints these without a traceback."""


class ConfigError(Streamw2vError, ValueError):
    """A setting is unknown, out of range, or at odds with the model that it would continue."""


class InputError(Streamw2vError, ValueError):
    """Input cannot be read as the settings describe it."""


class SourceError(Streamw2vError):
    """A source cannot go on without losing or repeating records."""


class SnapshotError(Streamw2vError):
    """A model folder cannot be read or written."""


class DivergedError(Streamw2vError):
    """Training has blown the vectors up."""


class UnknownTokenError(Streamw2vError, KeyError):
    """A query names a token that has no vector."""

    __str__ = Exception.__str__  # KeyError would quote the message


def require_extra(module: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise missing_extra(module.partition(".")[0], purpose) from error


def missing_extra(extra: str, purpose: str) -> Streamw2vError:
    """Each extra in pyproject.toml has the name of the module that it brings."""
    return Streamw2vError(f"{purpose} needs {extra}: install it with `pip install 'streamw2v[{extra}]'`")
