"""`banditd serve`."""

from pathlib import Path
from typing import Annotated

import typer

from .terminal import fail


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
    from ..errors import StartupError
    from ..server.process import run_service
    from ..server.settings import read_settings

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
