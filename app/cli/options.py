"""Options that several commands take."""

from typing import Annotated

from typer import Option

LOCAL_URL = "http://127.0.0.1:8000"

Url = Annotated[str, Option(envvar="BANDITD_URL", help="Where the service runs.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
