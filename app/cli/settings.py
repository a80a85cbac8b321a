"""How the service is run: options first, then BANDITD_* variables, then defaults."""

import os
from pathlib import Path
from typing import Any

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from redis.connection import parse_url

from ..api.access import Role
from ..service.errors import StartupError

PREFIX = "BANDITD_"
DEFAULT_PORT = 8000


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, str_strip_whitespace=True
    )

    config: Path | None = None
    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=0, le=65_535)
    workers: int = Field(1, ge=1)
    redis_url: SecretStr | None = None
    data_dir: Path = Path(".banditd")
    admin_token: SecretStr | None = None
    analyst_token: SecretStr | None = None
    server_token: SecretStr | None = None
    client_token: SecretStr | None = None

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_a_kubernetes_link(cls, port: Any) -> Any:
        """Kubernetes sets BANDITD_PORT=tcp://... in pods that can see a service named banditd."""
        return DEFAULT_PORT if str(port).startswith("tcp://") else port

    @field_validator("redis_url")
    @classmethod
    def _is_a_redis_url(cls, url: SecretStr | None) -> SecretStr | None:
        try:
            if url is not None:
                parse_url(url.get_secret_value())  # type: ignore[no-untyped-call]
        except ValueError:  # its message may quote a part of the password
            raise ValueError(
                "must look like redis://:PASSWORD@HOST:6379/0, rediss://... or unix:///PATH, "
                "with any / ? # or @ in the password percent-encoded"
            ) from None
        return url

    def tokens(self) -> dict[Role, str]:
        tokens = {
            Role.ADMIN: self.admin_token,
            Role.ANALYST: self.analyst_token,
            Role.SERVER: self.server_token,
            Role.CLIENT: self.client_token,
        }
        return {role: token.get_secret_value() for role, token in tokens.items() if token}

    def hand_to_workers(self) -> None:
        """uvicorn starts workers as new interpreters, which read their settings afresh."""
        for name, value in self:
            if value is not None:
                text = value.get_secret_value() if isinstance(value, SecretStr) else str(value)
                os.environ[PREFIX + name.upper()] = text


def read_settings(**options: Any) -> Settings:
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as invalid:
        lines = []
        for error in invalid.errors():
            name = str(error["loc"][0])
            cause = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
            lines.append(f"--{name.replace('_', '-')} ({PREFIX}{name.upper()}) {cause}")
        raise StartupError("\n".join(lines)) from None
