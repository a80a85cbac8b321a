"""What is wrong with a config, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

Location = tuple[str | int, ...]

MOST_PROBLEMS = 100  # aliases can repeat one mistake a million times
LONGEST_TEXT_SHOWN = 1_000


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would obey."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def path_of(place: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{_shortened(step)}" for step in place)
    return "".join(steps).removeprefix(".")


def nearest(typed: str, known: Iterable[str]) -> str | None:
    """The known word that was probably meant."""
    return next(iter(get_close_matches(typed[:100].lower(), list(known), n=1)), None)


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
        parts = filter(None, [where, path_of(self.place), self.cause])
        return printable(": ".join(map(_shortened, parts)))


def _shortened(text: str) -> str:
    half = LONGEST_TEXT_SHOWN // 2
    return text if len(text) <= LONGEST_TEXT_SHOWN else f"{text[:half]}...{text[-half:]}"


class ConfigError(Exception):
    """A config that cannot be used, with one line for each problem."""

    def __init__(self, source: str, problems: Iterable[Problem]) -> None:
        in_order = sorted(problems, key=lambda problem: problem.line or 0)
        self.lines = [problem.describe(source) for problem in in_order[:MOST_PROBLEMS]]
        if len(in_order) > MOST_PROBLEMS:
            self.lines.append(Problem("has more problems than these").describe(source))
        super().__init__("\n".join(self.lines))
