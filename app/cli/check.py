"""`banditd check`."""

from pathlib import Path
from typing import Annotated

import typer

from .terminal import fail


def check(file: Annotated[Path, typer.Argument(help="The YAML config.")]) -> None:
    """Validate a config. Exits with 1, and the place and cause of every error, if it is wrong."""
    from ..config.errors import ConfigError
    from ..config.loading import load_config
    from ..policies import Config

    try:
        experiments = load_config(file, Config).config.experiments
    except ConfigError as error:
        fail(error)
    typer.echo(f"{file} is valid: {len(experiments)} experiment{'s' * (len(experiments) != 1)}")
    for name, experiment in experiments.items():
        arms = ", ".join(arm.name for arm in experiment.arms)
        metric = experiment.primary_metric.name
        typer.echo(f"  {name}: {experiment.policy.name} on {metric}, by {experiment.unit}: {arms}")
