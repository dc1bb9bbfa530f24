"""The command line. A command is the function NAME of the module NAME, which imports nothing heavy."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from locum import __version__
from locum.cli.console import showing_notices, tell
from locum.errors import LocumError

COMMANDS = ("fit", "predict", "validate", "info", "sobol", "report", "export", "design", "run", "suggest", "serve")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit: with status 2, and one message, after a mistake that the user can mend."""
    if arguments is None:  # a process of its own, whose many imported objects are not worth searching for cycles
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_locum)
    for name in COMMANDS:
        app.command(name)(getattr(import_module(f"{__name__}.{name}"), name))
    try:
        with showing_notices():
            app(arguments, prog_name="locum")
    except LocumError as error:
        tell(f"Error: {error}")
        sys.exit(2)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"locum {__version__}")
        raise typer.Exit


def _locum(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Surrogate models that know how accurate they are and run anywhere."""
