"""The `streamw2v` command. Each subcommand is the click command of its name, in the module of that name."""

import gc
import sys
from importlib import import_module

import click

from streamw2v.cli.options import importing, set_up_logging
from streamw2v.errors import Streamw2vError

_COMMANDS = (
    "train",
    "run",
    "serve",
    "similar",
    "senses",
    "info",
    "export",
    "import",
    "evaluate",
    "drift",
    "verify",
    "rollback",
    "forget",
)


class _LazyGroup(click.Group):
    """Imports only the command that runs, so that a query does not wait for the training stack."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        name = "import_" if cmd_name == "import" else cmd_name
        with importing():
            command: click.Command = getattr(import_module(f"{__name__}.{name}"), name)
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="streamw2v")
def streamw2v() -> None:
    """Keep word and node embeddings fresh from endless streams."""
    set_up_logging()


def main() -> None:
    try:
        streamw2v(prog_name="streamw2v")
    except (Streamw2vError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # spares the interpreter a last collection
