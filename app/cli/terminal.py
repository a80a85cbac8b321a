"""What the commands' output has in common."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

import typer
from pydantic_core import to_json

from ..config.errors import printable

PLOT_FORMATS = ".png", ".svg", ".pdf"
LONGEST_FOLDED_TABLE = 500  # rows; fitting each to the terminal takes half a millisecond


def escape_what_cannot_be_printed() -> None:
    """A terminal that lacks a letter shows its code, where Python would crash."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def typed(argument: str) -> str:
    """An argument's letters, also under an ASCII locale, where Python leaves them as bytes."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def fail(cause: object) -> NoReturn:
    typer.echo(str(cause), err=True)
    raise typer.Exit(1)


def print_json(value: Any) -> None:
    typer.echo(to_json(value, indent=2))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1
) -> None:
    """Figures are aligned right. Cells are plain text: no markup, and no control characters."""
    from rich import box
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console() if sys.stdout.isatty() else Console(width=200)
    cells = [[printable(cell) for cell in row] for row in rows]
    if len(cells) > LONGEST_FOLDED_TABLE:
        widths = [max(map(cell_len, column)) for column in zip(headings, *cells, strict=True)]
        for row in (headings, *cells):
            pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
            padded = (
                cell + pads[n] if n < text_columns else pads[n] + cell for n, cell in enumerate(row)
            )
            print("   ".join(padded))
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(
            heading, justify="left" if index < text_columns else "right", overflow="fold"
        )
    for row in cells:
        table.add_row(*map(Text, row))
    console.print(table)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, Iterable[Any]], Iterable[Any]]]:
    """Wraps loops, each with a label. The bars show only on a terminal, and vanish at the end."""
    if not sys.stderr.isatty():
        yield lambda _, steps: steps
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:

        def track(label: str, steps: Iterable[Any]) -> Iterator[Any]:
            task = progress.add_task(label, total=None)
            yield from progress.track(steps, task_id=task)
            progress.update(task, total=1, completed=1)

        yield track


def check_plot(path: Path) -> None:
    """Before the work, so that its time is not wasted."""
    if find_spec("matplotlib") is None:
        fail("--plot needs matplotlib: install banditd with its 'plot' extra.")
    if path.suffix.lower() not in PLOT_FORMATS or not path.parent.is_dir():
        fail(f"--plot needs a {', '.join(PLOT_FORMATS)} file in a folder that exists.")


def amount(value: float | None) -> str:
    """Four digits, or all of those before the point."""
    return figure(value, ",.0f" if abs(value or 0) >= 1000 else ".4g")


def figure(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
