"""Why a request is refused. Each message is one sentence for the caller."""

from .redis_client.errors import StoreError as StoreError  # callers answer it as UnavailableError


class RefusedError(Exception):
    pass


class InvalidError(RefusedError):
    """The request is wrong, and sending it again will not help."""


class MissingIdError(InvalidError):
    pass


class NotFoundError(RefusedError):
    pass


class ConflictError(RefusedError):
    pass


class VersionMismatchError(RefusedError):
    pass


class ServerOnlyError(RefusedError):
    """A reward that only a back end may send."""


class UnavailableError(RefusedError):
    """The same request is safe to send again."""

    def __init__(self, cause: str = "Redis is not available") -> None:
        super().__init__(f"{cause}; it is safe to send this again.")


class StartupError(Exception):
    """The service cannot work as it is set up."""


def quoted(text: str) -> str:
    """A caller's text, short and on one line, for use in a message."""
    return repr(text if len(text) <= 64 else text[:64] + "...")
