"""Why a request is refused. Each message is one sentence for the caller."""

from collections.abc import Iterable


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


class StoreError(Exception):
    """Callers get it as an UnavailableError."""


class StoreUnavailableError(StoreError):
    """Redis did not answer, or refused. A write may or may not have happened."""


class StoreFullError(StoreUnavailableError):
    """Redis is out of memory, and wrote nothing."""


class StoreUnfitError(StoreError):
    """This Redis or its data cannot be used, and waiting will not help."""


class StartupError(Exception):
    """The service cannot work as it is set up."""


def quoted(text: str) -> str:
    """A caller's text, short and on one line, for use in a message."""
    return repr(text if len(text) <= 64 else text[:64] + "...")


def no_such(experiment: str, noun: str, name: str, choices: Iterable[str]) -> InvalidError:
    known = ", ".join(choices) or "none"
    return InvalidError(f"'{experiment}' has no {noun} {quoted(name)}; it has {known}.")
