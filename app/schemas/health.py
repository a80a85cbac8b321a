"""What /readyz says."""

from pydantic import BaseModel, Field


class RedisHealth(BaseModel):
    well: bool = Field(description="Every node answers, and writes are acknowledged.")
    durable: bool | None = Field(description="Every primary has an append-only file.")


class Health(BaseModel):
    ready: bool
    redis: RedisHealth
    waits_for_replicas: bool = Field(description="The replicas of every primary confirm writes.")
    config_version: int
    config_error: str | None = Field(description="Why the config file is not being served.")
    data_loss: bool = Field(description="Redis has lost data, and no operator has cleared that.")
    warnings: list[str] = Field(description="What an operator should know, a sentence each.")
