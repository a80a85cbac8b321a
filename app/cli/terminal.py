"""What the commands' output has in common."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import typer
from pydantic_core import to_json

from ..config.errors import printable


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
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(
            heading, justify="left" if index < text_columns else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


def amount(value: float | None) -> str:
    """Four digits, or all of those before the point."""
    return figure(value, ",.0f" if abs(value or 0) >= 1000 else ".4g")


def figure(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
