"""Ids, and what they look like when a program has lost one."""

from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import PlainValidator

from ..errors import InvalidError

MAX_ID_LENGTH = 256

ZERO_UUID = "00000000-0000-0000-0000-000000000000"
# In lower case. 0 is not among them, since it is the first id of many a table.
LOST_IDS = frozenset(
    [
        *("", "null", "undefined", "none", "nil", "nan", "false", "true", '""', "''", "[]", "{}"),
        *("[object object]", "[object promise]", "[object undefined]", "[object null]"),
        *("<nil>", "%!s(<nil>)", "<no value>", "(null)", "<null>", "optional.empty"),
        *("<na>", "n/a", "#n/a", "\\n", "anonymoususer"),
        *(ZERO_UUID, f"{{{ZERO_UUID}}}", ZERO_UUID.replace("-", ""), "0" * 24),
    ]
)


class LostId(str):
    """It would merge many people into one unit. It is false, so it counts as not given."""

    def __bool__(self) -> bool:
        return False


def _check_id(value: object) -> str:
    if type(value) is not str:
        if type(value) is not int:
            raise ValueError("must be a string or an integer")
        value = str(value)
    if len(value) > MAX_ID_LENGTH:
        raise ValueError(f"is longer than the limit of {MAX_ID_LENGTH} characters")
    return LostId(value) if value.strip().lower() in LOST_IDS else value


Id = Annotated[str, PlainValidator(_check_id, json_schema_input_type=str | int)]


def refuse_lost_ids(request: Mapping[str, object], fields: Iterable[str | None]) -> None:
    """For a request that cannot do without one of these fields."""
    for field in filter(None, fields):
        if isinstance(value := request.get(field), LostId):
            raise InvalidError(
                f'{field} is "{value.strip()}", which is what a missing id looks like.'
            )
