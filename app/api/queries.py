"""A query parameter that a route would ignore is refused: `?segments=` must not give all units."""

from collections.abc import Collection
from urllib.parse import parse_qsl

from fastapi import Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query

from ..config.errors import nearest
from ..errors import quoted
from .errors import QueryError


async def refuse_unknown_parameters(request: Request) -> None:
    """Pages and their files are not in the schema. Links to them carry all sorts of parameters."""
    route, query = request.scope["route"], request.scope["query_string"]
    if query and route.include_in_schema:
        declared = get_flat_params(route.dependant)
        check_query(query, [each.alias for each in declared if isinstance(each.field_info, Query)])


def check_query(query: bytes, known: Collection[str]) -> None:
    seen = set()
    for name, _ in parse_qsl(query.decode("latin-1"), keep_blank_values=True):
        if name not in known:
            raise QueryError(f"There is no query parameter {quoted(name)}; {_hint(name, known)}.")
        if name in seen:
            raise QueryError(f"The query parameter {quoted(name)} is given twice.")
        seen.add(name)


def _hint(name: str, known: Collection[str]) -> str:
    if meant := nearest(name, known):
        return f"the nearest is '{meant}'"
    return f"this route takes {', '.join(known) or 'none'}"
