"""Who may do what."""

from collections.abc import Mapping
from enum import Flag
from secrets import compare_digest
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from ..errors import RefusedError
from .errors import ForbiddenError, UnauthenticatedError


class Role(Flag):
    """A role contains the roles whose routes it opens."""

    CLIENT = 1
    SERVER = CLIENT | 2
    ANALYST = 4
    EDITOR = 8
    ADMIN = SERVER | ANALYST | EDITOR | 16


class Caller:
    """What one token, or the lack of one, opens."""

    def __init__(self, role: Role | None, configured: Mapping[Role, str]) -> None:
        self._role, self._configured = role, configured
        self.is_server = self._has(Role.SERVER)
        self.is_client = self._has(Role.CLIENT) or Role.CLIENT not in configured
        self.is_analyst = self._has(Role.ANALYST)
        self.is_editor = self._has(Role.EDITOR)
        self.is_admin = self._has(Role.ADMIN)

    def refusal(self, needed: Role, action: str) -> RefusedError:
        settings = dict.fromkeys([f"BANDITD_{needed.name}_TOKEN", "BANDITD_ADMIN_TOKEN"])
        needs = f"{action} needs the bearer token in {' or '.join(settings)}"
        if self._role:
            return ForbiddenError(f"{needs}, and this one is weaker.")
        if any(needed in role for role in self._configured):
            return UnauthenticatedError(f"{needs}.")
        return UnauthenticatedError(f"{needs}, but none is set.")

    def _has(self, needed: Role) -> bool:
        return self._role is not None and needed in self._role


class Access:
    def __init__(self, tokens: Mapping[Role, str]) -> None:
        self._anonymous = Caller(None, tokens)
        roles: dict[str, Role] = {}
        for role, token in tokens.items():  # one token may be given for several roles
            roles[token] = roles.get(token, role) | role
        self._callers = [(token.encode(), Caller(role, tokens)) for token, role in roles.items()]

    def identify(self, headers: Mapping[bytes, bytes]) -> Caller:
        """OpenFeature's providers may send the token as X-API-Key."""
        if authorization := headers.get(b"authorization"):
            scheme, _, presented = authorization.partition(b" ")
            return self._bearer_of(presented) if scheme.lower() == b"bearer" else self._anonymous
        key = headers.get(b"x-api-key")
        return self._bearer_of(key) if key else self._anonymous

    def _bearer_of(self, presented: bytes) -> Caller:
        for token, caller in self._callers:
            if compare_digest(token, presented.strip()):
                return caller
        return self._anonymous


async def _identify(
    request: Request, _for_the_schema: Annotated[object, Depends(HTTPBearer(auto_error=False))]
) -> Caller:
    access: Access = request.app.state.access
    return access.identify(dict(request.headers.raw))


Identified = Annotated[Caller, Depends(_identify)]


async def require_analyst(caller: Identified) -> None:
    if not caller.is_analyst:
        raise caller.refusal(Role.ANALYST, "This route")


async def require_analyst_or_editor(caller: Identified) -> None:
    if not caller.is_editor:
        await require_analyst(caller)


async def require_editor(caller: Identified) -> None:
    if not caller.is_editor:
        raise caller.refusal(Role.EDITOR, "This route")


async def require_admin(caller: Identified) -> None:
    if not caller.is_admin:
        raise caller.refusal(Role.ADMIN, "This route")
