"""`banditd demo`."""

from typing import Annotated

import typer

from ..terminal import fail


def demo(port: Annotated[int, typer.Option(min=1, max=65_535)] = 8000) -> None:
    """Watch a bandit find the best arm: a throwaway store, simulated visitors, and a shop page."""
    from ...errors import StartupError
    from .visitors import run_demo

    try:
        run_demo(port)
    except StartupError as error:
        fail(error)
