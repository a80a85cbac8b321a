"""`banditd apply`."""

from pathlib import Path

import typer

from ..config.errors import printable
from .remote import ask, call
from .terminal import fail


def apply_config(url: str, config: Path | int, over: int | None, dry_run: bool) -> None:
    """`config` is a file, or the number of an earlier version."""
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
