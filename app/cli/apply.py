"""`banditd apply`."""

from pathlib import Path
from typing import Annotated

import typer

from ..config.errors import printable
from .options import LOCAL_URL, Url
from .terminal import fail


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

    if (file is None) == (version is None):
        fail("Give either a file or --version.")
    _apply_config(url, file or int(version or 0), over, dry_run)


def _apply_config(url: str, config: Path | int, over: int | None, dry_run: bool) -> None:
    """`config` is a file, or the number of an earlier version."""
    from .remote import ask, call

    if isinstance(config, Path):
        try:
            source, content = str(config)[-256:], config.read_bytes()
        except OSError as error:
            fail(f"{config}: cannot be read: {error.strerror}")
    else:
        wanted = {"version": config, "format": "yaml"}
        source, content = (
            f"version {config}",
            call(url, "ADMIN", "GET", "/config", params=wanted).content,
        )
    result = ask(
        url,
        "ADMIN",
        "PUT",
        "/config",
        having="changes",
        content=content,
        params={"source": source, "dry_run": dry_run, "going_back": isinstance(config, int)},
        headers={} if over is None else {"if-match": f'"{over}"'},
    )
    for change in result["changes"]:
        typer.echo(printable(change))
    version = result["version"]
    if result["applied"]:
        typer.echo(f"Applied as version {version}.")
    elif result["changes"]:
        typer.echo(
            f"Not applied. To apply only if nobody changes it meanwhile, use --over {version}."
        )
    else:
        typer.echo(f"No changes from version {version}.")
