"""Options and set-up that several commands share."""

import gc
import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import click

model_dir_argument = click.argument("model_dir", metavar="DIR", type=click.Path(path_type=Path))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
config_option = click.option(
    "--config",
    "config_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A YAML file of settings.",
)
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Any setting, such as model.workers=1."
)


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects and no garbage, so the collector need never look at them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def set_up_logging(style: str = "terse") -> None:
    """Log to standard error: `terse` for a person who waits, `plain` or `json` for a service."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter({"terse": _Terse, "plain": _Plain, "json": _Json}[style]())
    # Other libraries stay at WARNING: kafka-python's chatter holds passwords.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("streamw2v").setLevel(logging.INFO)
    logging.captureWarnings(True)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class _Terse(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno > logging.INFO else "") + super().format(record)


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{timestamp(record.created)} {record.levelname} {super().format(record)}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": timestamp(record.created), "level": record.levelname, "logger": record.name}
        return json.dumps({**entry, "message": super().format(record)})
