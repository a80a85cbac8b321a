"""How the service is run: options first, then BANDITD_* variables, then defaults."""

import os
import re
from base64 import b64decode
from pathlib import Path
from typing import Annotated, Any

import httpx
from pydantic import Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ..api.access import Role
from ..config.errors import as_cause
from ..errors import StartupError
from ..redis_client.client import topology_of
from ..redis_client.settings import RedisSettings
from ..worker.notifying import Webhook

PREFIX = "BANDITD_"
DEFAULT_PORT = 8000
SECRET_PREFIX = "whsec_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, str_strip_whitespace=True
    )

    config: Path | None = None
    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=0, le=65_535)
    workers: int = Field(1, ge=1)
    redis_url: SecretStr | None = None
    redis_timeout: float = Field(RedisSettings.timeout, gt=0, le=60)
    redis_replicas: int | None = Field(None, ge=0)
    allow_volatile_redis: bool = False
    data_dir: Path = Path(".banditd")
    admin_token: SecretStr | None = None
    analyst_token: SecretStr | None = None
    editor_token: SecretStr | None = None
    server_token: SecretStr | None = None
    client_token: SecretStr | None = None
    notify_url: SecretStr | None = None
    notify_secret: SecretStr | None = None
    cors_origins: Annotated[list[str], NoDecode] = Field(default=[])
    measurements_folder: Path | None = None  # set by `serve`, for its workers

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
                topology_of(url.get_secret_value())
        except (ValueError, TypeError):  # their messages may quote a part of the password
            raise ValueError(
                "must look like redis://USER:PASSWORD@HOST:6379/0, rediss://..., unix:///PATH or "
                "redis+sentinel://HOST,HOST/SERVICE, with only redis-py's connection options, "
                "and any / ? # or @ in the password percent-encoded"
            ) from None
        return url

    @field_validator("notify_url")
    @classmethod
    def _is_a_web_address(cls, url: SecretStr | None) -> SecretStr | None:
        try:
            if url is not None:
                HttpUrl(url.get_secret_value())
                httpx.URL(url.get_secret_value())
        except (ValueError, httpx.InvalidURL):  # their messages quote it
            raise ValueError("must look like https://HOST/PATH") from None
        return url

    @field_validator("notify_secret")
    @classmethod
    def _is_a_signing_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        try:
            _signing_key(secret)
        except ValueError:
            raise ValueError(f"must have base64 after {SECRET_PREFIX}") from None
        return secret

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _as_browsers_send_them(cls, origins: Any) -> Any:
        listed = origins.split(",") if isinstance(origins, str) else origins
        cleaned = [each.strip().rstrip("/").lower() for each in listed if each.strip()]
        if wrong := [
            each for each in cleaned if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/*\s]+", each)
        ]:
            raise ValueError(f"must be * or origins like https://shop.example, not '{wrong[0]}'")
        return [re.sub(r"^(https://.*):443$|^(http://.*):80$", r"\1\2", each) for each in cleaned]

    def redis(self) -> RedisSettings:
        assert self.redis_url is not None
        return RedisSettings(
            self.redis_url.get_secret_value(),
            self.redis_timeout,
            self.redis_replicas,
            self.allow_volatile_redis,
        )

    def webhook(self) -> Webhook | None:
        if self.notify_url is None:
            return None
        return Webhook(self.notify_url.get_secret_value(), _signing_key(self.notify_secret))

    def tokens(self) -> dict[Role, str]:
        tokens = {
            Role.ADMIN: self.admin_token,
            Role.ANALYST: self.analyst_token,
            Role.EDITOR: self.editor_token,
            Role.SERVER: self.server_token,
            Role.CLIENT: self.client_token,
        }
        return {role: token.get_secret_value() for role, token in tokens.items() if token}

    def hand_to_workers(self) -> None:
        """uvicorn starts workers as new interpreters, which read their settings afresh."""
        for name, value in self:
            if isinstance(value, SecretStr):
                value = value.get_secret_value()
            elif isinstance(value, list):
                value = ",".join(value)
            os.environ[PREFIX + name.upper()] = "" if value is None else str(value)


def _signing_key(secret: SecretStr | None) -> bytes | None:
    """Standard Webhooks writes a key as whsec_ and base64. Any other text is the key itself."""
    text = secret.get_secret_value() if secret else ""
    if text.startswith(SECRET_PREFIX):
        return b64decode(text.removeprefix(SECRET_PREFIX), validate=True)
    return text.encode() or None


def read_settings(**options: Any) -> Settings:
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as invalid:
        lines = []
        for error in invalid.errors():
            name = str(error["loc"][0])
            cause = as_cause(error["msg"])
            option = f"--{name.replace('_', '-')} or " if name in options else ""
            lines.append(f"{option}{PREFIX}{name.upper()} {cause}")
        raise StartupError("\n".join(lines)) from None
