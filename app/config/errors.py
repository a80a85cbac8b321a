"""What is wrong with a config, and where."""

from collections.abc import Iterable
from dataclasses import dataclass

Location = tuple[str | int, ...]


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would obey."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def path_of(place: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    return "".join(steps).removeprefix(".")


def as_cause(pydantic_message: str) -> str:
    """So that it reads on from the name of what is wrong."""
    return pydantic_message.removeprefix("Value error, ").replace("Input should", "must")


@dataclass(frozen=True)
class Problem:
    cause: str
    place: Location = ()
    line: int | None = None

    def describe(self, source: str) -> str:
        """`file:line: place: cause`, a form that editors and terminals link."""
        where = source if self.line is None else f"{source}:{self.line}"
        return printable(": ".join(filter(None, [where, path_of(self.place), self.cause])))


class ConfigError(Exception):
    """A config that cannot be used, with one line for each problem."""

    def __init__(self, source: str, problems: Iterable[Problem]) -> None:
        in_order = sorted(problems, key=lambda problem: problem.line or 0)
        self.lines = [problem.describe(source) for problem in in_order]
        super().__init__("\n".join(self.lines))
