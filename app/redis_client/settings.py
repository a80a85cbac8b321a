"""How to use Redis."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RedisSettings:
    url: str
    timeout: float = 0.4  # for what a page is waiting for
    replicas: int | None = None  # how many must confirm a write; by default, see quorum.py
    allow_volatile: bool = False
