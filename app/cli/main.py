"""The list of commands. Each imports what is heavy only when it runs, so that --help is quick."""

import os

import typer

from .apply import apply
from .check import check
from .compare import compare
from .demo import demo
from .impact import impact
from .report import report
from .schema import schema
from .serve import serve
from .simulate import simulate
from .terminal import escape_what_cannot_be_printed

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

for command in (serve, check, report, impact, compare, apply, schema, demo):
    cli.command()(command)
cli.add_typer(simulate, name="simulate")


@cli.callback()
def banditd() -> None:
    """A bandit service: sticky assignments, and traffic that moves to the better arm."""
    escape_what_cannot_be_printed()
    # Set before numpy loads. Our matrices are small, and BLAS threads would spin on workers' cores.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
