"""Options of every command that reads a table."""

from typing import Annotated, Literal

from typer import Option

READING = "Reading the file"

DecimalMark = Annotated[
    Literal[".", ","] | None,
    Option(help="What marks decimals, if no number shows it.", rich_help_panel=READING),
]
