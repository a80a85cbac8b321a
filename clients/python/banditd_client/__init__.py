"""The Python client for banditd."""

from .client import AsyncClient, Client
from .results import Assignment, Receipt

__all__ = ["Assignment", "AsyncClient", "Client", "Receipt"]
