"""Which web pages may call the client routes."""

from collections.abc import Iterable, Mapping

from ..errors import quoted
from .errors import ForbiddenError

Headers = list[tuple[bytes, bytes]]

PREFLIGHT: Headers = [
    (b"access-control-allow-methods", b"POST"),
    (b"access-control-allow-headers", b"authorization, content-type, x-api-key"),
    (b"access-control-max-age", b"86400"),
]


class Origins:
    def __init__(self, allowed: Iterable[str]) -> None:
        self._allowed = {origin.encode() for origin in allowed}

    def admit(self, origin: bytes, request: Mapping[bytes, bytes]) -> Headers:
        """The headers that let this page read the answer.

        Others are refused outright: a browser sends a simple POST even if it hides the answer.
        """
        if b"*" in self._allowed:
            return [(b"access-control-allow-origin", b"*")]
        if origin in self._allowed:
            return [(b"access-control-allow-origin", origin), (b"vary", b"origin")]
        # Under Referrer-Policy: no-referrer, a page's own origin is sent as "null".
        same_host = origin.partition(b"://")[2] == request.get(b"host")
        if same_host or request.get(b"sec-fetch-site") == b"same-origin":
            return []
        shown = quoted(origin.decode("latin-1"))
        raise ForbiddenError(f"The origin {shown} is not listed in BANDITD_CORS_ORIGINS.")
