"""`banditd schema`."""

from .terminal import print_json


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from ..policies import Config

    print_json(Config.model_json_schema() | {"title": "banditd config"})
