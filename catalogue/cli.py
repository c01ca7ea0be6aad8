"""What all commands share: parsing, exit statuses, and the two output streams."""

from __future__ import annotations

import io
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NoReturn

from cyclopts import App, CycloptsError, Parameter

from catalogue.backend import collect_less_garbage
from catalogue.data.options import DataOptions
from catalogue.runtime.command import print_json as print_json
from catalogue.runtime.command import reporting
from catalogue.runtime.errors import InputError

Data = Annotated[DataOptions, Parameter(name="*", group="Data")]


@Parameter(name="*")
@dataclass(frozen=True)
class Common:
    """Options of every command.

    Args:
        builders: A Python file that registers your own builders or layers; may be repeated.
        json: Print exactly one JSON object.
    """

    builders: tuple[Path, ...] = ()
    json: bool = False


def run(command: Callable[..., None], name: str, arguments: Sequence[str] | None = None) -> NoReturn:
    """Call `command` with the parsed command line, and exit."""
    app = App(
        name=name,
        default_command=command,
        default_parameter=Parameter(negative=()),
        help_format="plaintext",
        version_flags=[],
        suppress_keyboard_interrupt=False,
        result_action="return_none",
    )
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class name may be beyond the terminal
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that clean-up runs, as after Ctrl-C
    collect_less_garbage()
    with reporting(arguments):
        try:
            app(arguments, exit_on_error=False, print_error=False)
        except CycloptsError as error:
            raise InputError(f"{error} See {name} --help.") from None
    sys.exit(0)


def pairs(assignments: Iterable[str], flag: str) -> dict[str, str]:
    """["a=1"] -> {"a": "1"}"""
    parts = [assignment.partition("=") for assignment in assignments]
    for name, equals, _ in parts:
        if not equals:
            raise InputError(f"{flag} takes NAME=VALUE, not {name!r}.")
    return {name.strip().replace("-", "_"): value.strip() for name, _, value in parts}


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for place, title in enumerate(header):
        numeric = all(row[place][:1].isdigit() or row[place] == "-" for row in rows)
        table.add_column(title, justify="right" if numeric else "left", overflow="fold", no_wrap=numeric)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    if table.columns[-1].no_wrap or not console.is_terminal:  # long lines are better than cut figures
        console.width = 400
    console.print(table)
