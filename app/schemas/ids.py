"""Ids, and what they look like when a program has lost one."""

from functools import partial
from typing import Annotated

from pydantic import PlainValidator

MAX_ID_LENGTH = 256

ZERO_UUID = "00000000-0000-0000-0000-000000000000"
# Each would merge many people into one unit. They are in lower case.
# 0 is not among them, since it is the first id of many a table.
LOST_IDS = frozenset(
    [
        *("", "null", "undefined", "none", "nil", "nan", "false", "true", '""', "''", "[]", "{}"),
        *("[object object]", "[object promise]", "[object undefined]", "[object null]"),
        *("<nil>", "%!s(<nil>)", "<no value>", "(null)", "<null>", "optional.empty"),
        *("(nil)", "nullptr", "optional(nil)", "%!d(<nil>)", "system.object"),
        *("<na>", "n/a", "#n/a", "\\n", "anonymoususer"),
        *(ZERO_UUID, f"{{{ZERO_UUID}}}", ZERO_UUID.replace("-", ""), "0" * 24),
    ]
)


def check_id(value: object, *, may_be_lost: bool = False) -> str:
    if type(value) is not str:
        if type(value) is not int:
            raise ValueError("must be a string or an integer")
        value = str(value)
    if len(value) > MAX_ID_LENGTH:
        raise ValueError(f"is longer than the limit of {MAX_ID_LENGTH} characters")
    if value.strip().lower() in LOST_IDS and not may_be_lost:
        raise ValueError(f'is "{value.strip()}", which is what a missing id looks like')
    return value


Id = Annotated[str, PlainValidator(check_id, json_schema_input_type=str | int)]
IdToErase = Annotated[
    str, PlainValidator(partial(check_id, may_be_lost=True), json_schema_input_type=str | int)
]
