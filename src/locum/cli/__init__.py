"""The command line. Each command is a function in the module of the same name.

These modules import heavy libraries only inside their functions, so that `locum --help` is instant.
"""

import atexit
import gc
import sys
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from locum import __version__
from locum.cli.console import showing_notices, tell
from locum.errors import LocumError

COMMANDS = ("fit", "predict", "validate", "info", "sobol", "report", "export", "design", "run", "suggest", "serve")


class _Command(TyperCommand):
    """Refuses a repeated option, of which Typer would keep only the last. Options that take lists are combined."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            # A flag may be repeated, unless it has an opposite: --runs --no-runs.
            repeatable = (
                not isinstance(option, TyperOption) or option.multiple or (option.is_flag and not option.secondary_opts)
            )
            if count > 1 and not repeatable:
                spellings = " or ".join([*option.opts, *option.secondary_opts])
                raise LocumError(f"{spellings} is given {count} times, but takes one value. Give it only once.")
        return super().parse_args(ctx, args)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit. A mistake that the user can mend gives one message and the exit status 2."""
    if arguments is None:  # in a process of its own, searching the imported modules for cycles only wastes time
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
        app.command(name, cls=_Command)(getattr(import_module(f"{__name__}.{name}"), name))
    try:
        with showing_notices():
            app(arguments, prog_name="locum", windows_expand_args=False)  # `p_*` means columns, not files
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
