"""redis-py's errors, as the one kind that the rest of the service knows."""

from redis import exceptions

from ..errors import StoreFullError, StoreUnavailableError

FAILURES = exceptions.RedisError, exceptions.RedisClusterException, OSError


def unavailable(error: Exception) -> StoreUnavailableError:
    full = isinstance(error, exceptions.OutOfMemoryError)
    return (StoreFullError if full else StoreUnavailableError)(str(error) or "timed out")
