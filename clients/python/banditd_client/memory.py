"""What the most recent people were last shown."""

from collections import OrderedDict
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

from .results import Assignment, Json


@dataclass(slots=True)
class Shown:
    assignment: Assignment
    ids: Json
    owes: Future[Any] | None = None  # the call that makes the service agree with it

    @property
    def unconfirmed(self) -> bool:
        return self.owes is not None and not self.owes.done()

    def may_miss(self, ids: Json) -> bool:
        """A default was withdrawn without knowing the unit, which may be this other session."""
        return self.assignment.status == "default" and self.ids["session_id"] != ids["session_id"]


class Memory:
    """Its caller holds a lock."""

    def __init__(self, most_people: int) -> None:
        self._most_people = most_people
        self._people: OrderedDict[str, dict[str, Shown]] = OrderedDict()

    def all_shown(self, ids: Json) -> dict[str, Shown]:
        """By experiment. An account starts with what it saw anonymously."""
        anonymous = self._people.get(_text(ids.get("previous_id")), {})
        return anonymous | self._people.get(_person(ids), {})

    def recall(self, item: Json) -> Shown | None:
        """Only for the same unit: a new session or request has seen nothing."""
        shown = self.all_shown(item).get(item["experiment"])
        if shown is None or shown.assignment.unit == "user":
            return shown
        field = f"{shown.assignment.unit}_id"
        return shown if _text(shown.ids[field]) == _text(item[field]) else None

    def note(self, item: Json, assignment: Assignment) -> Shown:
        shown = Shown(assignment, {name: item[name] for name in ("session_id", "cluster_id")})
        if (person := _person(item)) and assignment.unit != "request":
            self._people.setdefault(person, {})[item["experiment"]] = shown
            self._people.move_to_end(person)
            if len(self._people) > self._most_people:
                self._people.popitem(last=False)
        return shown

    def revise(self, item: Json, assignment: Assignment) -> None:
        """Another arm to show, for a unit that is enrolled or withdrawn as before."""
        if last := self.recall(item):
            own_id = last.assignment.assignment_id or assignment.assignment_id
            self.note(item, replace(assignment, assignment_id=own_id)).owes = last.owes


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _person(ids: Json) -> str:
    return _text(ids["user_id"]) or _text(ids["session_id"]) or _text(ids["cluster_id"])
