"""The commands and their options. Each imports what it needs, so that --help is quick."""

import os
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from .simulate import AsJson, simulate
from .terminal import fail, print_json

LOCAL_URL = "http://127.0.0.1:8000"
Url = Annotated[str, typer.Option(envvar="BANDITD_URL", help="Where the service runs.")]

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

cli.add_typer(simulate, name="simulate")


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
        fail(error)


@cli.command()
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


@cli.command()
def report(
    name: Annotated[str, typer.Argument(help="The experiment.")],
    metric: Annotated[str | None, typer.Option(show_default="the primary one")] = None,
    segment: Annotated[str | None, typer.Option(show_default="all units")] = None,
    baseline: Annotated[str | None, typer.Option(show_default="the control")] = None,
    url: Url = LOCAL_URL,
    as_json: AsJson = False,
) -> None:
    """Print a running service's report. Uses BANDITD_ANALYST_TOKEN or BANDITD_ADMIN_TOKEN."""
    from .remote import ask
    from .report_table import print_report

    view = {"metric": metric, "segment": segment, "baseline": baseline}
    path = f"/experiments/{quote(name, safe='')}/report"
    params = {key: value for key, value in view.items() if value}
    found = ask(url, "ANALYST", "GET", path, having="verdict", params=params)
    (print_json if as_json else print_report)(found)


@cli.command()
def impact(
    file: Annotated[Path, typer.Argument(help="A CSV: experiment, effect, se, and maybe shipped.")],
    by: Annotated[str | None, typer.Option(help="A column to group by.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add up the effects of past experiments, corrected for the winner's curse."""
    from ..service.reporting.impact import impact_of
    from .impact_table import print_impact
    from .results_file import ResultsFileError, column_name, read_results

    try:
        results, columns = read_results(file)
    except ResultsFileError as error:
        fail(f"{file}: {error}.")
    if by and column_name(by) not in columns:
        fail(f"{file} has no column '{by}' to group by; it has {', '.join(columns) or 'none'}.")
    (print_json if as_json else print_impact)(impact_of(results, by and column_name(by)))


@cli.command()
def apply(
    file: Annotated[Path | None, typer.Argument(help="The YAML config.")] = None,
    version: Annotated[int | None, typer.Option(help="Apply this earlier version instead.")] = None,
    over: Annotated[
        int | None, typer.Option(help="Refuse unless this is still the current version.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print what would change.")
    ] = False,
    url: Url = LOCAL_URL,
) -> None:
    """Send a config to a running service, and print what changes. Uses BANDITD_ADMIN_TOKEN."""
    from .applying import apply_config

    if (file is None) == (version is None):
        fail("Give either a file or --version.")
    apply_config(url, file or int(version or 0), over, dry_run)


@cli.command()
def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from ..policies import Config

    print_json(Config.model_json_schema() | {"title": "banditd config"})


@cli.command()
def demo(port: Annotated[int, typer.Option(min=1, max=65_535)] = 8000) -> None:
    """Watch a bandit find the best arm: a throwaway store, simulated visitors, and a shop page."""
    from ..service.errors import StartupError
    from .demo import run_demo

    try:
        run_demo(port)
    except StartupError as error:
        fail(error)
