"""The commands and their options. Each imports what it needs, so that --help is quick."""

import os
from pathlib import Path
from typing import Annotated, NoReturn

import typer

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@cli.callback()
def banditd() -> None:
    """A bandit service: sticky assignments, and traffic that moves to the better arm."""
    # Set before numpy loads. Our matrices are small, and BLAS threads would spin on workers' cores.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")


@cli.command()
def serve(
    config: Annotated[
        Path | None, typer.Option(help="The YAML config.", show_default="the one in Redis")
    ] = None,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="The port.", show_default="8000")] = None,
    workers: Annotated[int | None, typer.Option(help="Worker processes.", show_default="1")] = None,
    redis_url: Annotated[
        str | None, typer.Option(help="The Redis to use.", show_default="run a private one")
    ] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="The private Redis's data.", show_default=".banditd")
    ] = None,
) -> None:
    """Serve the API. Every option is also a variable: BANDITD_CONFIG, BANDITD_REDIS_URL, ..."""
    from ..service.errors import StartupError
    from .serving import run_service
    from .settings import read_settings

    try:
        run_service(
            read_settings(
                config=config,
                host=host,
                port=port,
                workers=workers,
                redis_url=redis_url,
                data_dir=data_dir,
            )
        )
    except StartupError as error:
        _fail(error)


@cli.command()
def check(file: Annotated[Path, typer.Argument(help="The YAML config.")]) -> None:
    """Validate a config. Exits with 1, and the place and cause of every error, if it is wrong."""
    from ..config.errors import ConfigError
    from ..config.loading import load_config
    from ..policies import Config

    try:
        experiments = load_config(file, Config).config.experiments
    except ConfigError as error:
        _fail(error)
    typer.echo(f"{file} is valid: {len(experiments)} experiment{'s' * (len(experiments) != 1)}")
    for name, experiment in experiments.items():
        arms = ", ".join(arm.name for arm in experiment.arms)
        metric = experiment.primary_metric.name
        typer.echo(f"  {name}: {experiment.policy.name} on {metric}, by {experiment.unit}: {arms}")


def _fail(error: Exception) -> NoReturn:
    typer.echo(str(error), err=True)
    raise typer.Exit(1)
