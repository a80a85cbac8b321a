"""What is wrong with a config, and where."""

from collections.abc import Iterable
from dataclasses import dataclass

Location = tuple[str | int, ...]


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would obey."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


@dataclass(frozen=True)
class Problem:
    cause: str
    place: Location = ()
    line: int | None = None

    def describe(self, source: str) -> str:
        """`file:line: place: cause`, a form that editors and terminals link."""
        where = source if self.line is None else f"{source}:{self.line}"
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.place)
        return printable(
            ": ".join(filter(None, [where, "".join(steps).removeprefix("."), self.cause]))
        )


class ConfigError(Exception):
    """A config that cannot be used, with one line for each problem."""

    def __init__(self, source: str, problems: Iterable[Problem]) -> None:
        self.problems = sorted(problems, key=lambda problem: problem.line or 0)
        self.lines = [problem.describe(source) for problem in self.problems]
        super().__init__("\n".join(self.lines))
