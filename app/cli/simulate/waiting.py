"""Telling people of a long wait before it starts."""

import typer

from ...analysis.wording import rough_time
from ..terminal import fail

WORTH_A_WORD = 90
LONGEST_SECONDS = 3_600


def announce(seconds: float, remedy: str, at_most: bool = False) -> None:
    wait = f"{'up to' if at_most else 'about'} {rough_time(seconds)}"
    if seconds > LONGEST_SECONDS:
        fail(f"This would take {wait}, and the limit is an hour; {remedy}.")
    if seconds > WORTH_A_WORD:
        typer.echo(f"This will take {wait}; to be quicker, {remedy}.", err=True)
