"""The answers to /assign, from what is stored of a unit or without it."""

from collections.abc import Sequence

from ..errors import no_such
from ..schemas.traffic import Assignment, AssignRequest, AssignStatus
from ..store import units
from .crawlers import is_crawler
from .experiments import LiveExperiment
from .logins import login_of

# The request, its User-Agent header, its unit's digest, and whether that may enter.
Visit = tuple[AssignRequest, bytes, bytes, bool]


def from_store(
    experiment: LiveExperiment, visits: Sequence[Visit], stored: Sequence[units.Enrolment]
) -> list[Assignment]:
    answers = []
    alike: dict[int, Assignment] = {}  # by arm; copying is much quicker than making each anew
    for visit, (unit, state, arm, probability) in zip(visits, stored, strict=True):
        if arm not in alike:
            if arm >= len(experiment.record.arms):
                answers.append(_without_arm(experiment, visit, state))
                continue
            alike[arm] = _returning(experiment, experiment.record.arms[arm])
        answer = alike[arm].copy()
        answer["probability"], answer["assignment_id"] = probability, unit.hex()
        if state == units.NEW:
            answer["status"] = "new"
        answers.append(answer)
    return answers


def overridden(experiment: LiveExperiment, force: str | None) -> Assignment:
    """The answers that do not depend on what is stored."""
    if force is None:
        paused = experiment.definition.status == "paused"
        return _answer(experiment, str(experiment.shown_to_all), "paused" if paused else "winner")
    if force not in experiment.listed_arms:
        raise no_such(experiment.name, "arm", force, experiment.listed_arms)
    return _answer(experiment, force, "forced")


def guessed(experiment: LiveExperiment, visit: Visit) -> Assignment:
    """Without Redis, whoever may be enrolled gets the arm that they most likely have."""
    request, user_agent, digest, admitted = visit
    unit_id = experiment.unit_id(request)
    may_be_in = admitted or bool(unit_id and experiment.may_have_admitted(unit_id, digest))
    if login := login_of(experiment, request):
        digest = experiment.digest_of(login.anonymous)
        may_be_in = may_be_in or experiment.may_have_admitted(login.anonymous, digest)
    drawn = may_be_in and not from_crawler(request, user_agent)
    arm = _drawn_arm(experiment, digest) if drawn else experiment.control
    return _answer(experiment, arm, "degraded")


def as_degraded(answer: Assignment) -> Assignment:
    return {**answer, "status": "degraded", "probability": None, "assignment_id": None}


def from_crawler(request: AssignRequest, user_agent: bytes) -> bool:
    passed_on = request.get("user_agent")
    agent = user_agent if passed_on is None else passed_on.encode()
    return bool(agent and is_crawler(agent))


def _returning(experiment: LiveExperiment, arm: str) -> Assignment:
    if arm in experiment.payloads:  # it is still listed
        return _answer(experiment, arm, "returning")
    return _answer(experiment, experiment.control, "retired")


def _without_arm(experiment: LiveExperiment, visit: Visit, state: int) -> Assignment:
    request, _, digest, admitted = visit
    if state == units.RETURNING:  # a lookup found an arm that this worker does not know yet
        return guessed(experiment, visit)
    if state == units.KEPT_OUT or not admitted:
        return _answer(experiment, experiment.control, "excluded")
    status: AssignStatus = "degraded" if request.get("enroll", True) else "preview"
    return _answer(experiment, _drawn_arm(experiment, digest), status)


def _drawn_arm(experiment: LiveExperiment, digest: bytes) -> str:
    return experiment.record.arms[experiment.split.arm_for(digest)]


def _answer(experiment: LiveExperiment, arm: str, status: AssignStatus) -> Assignment:
    answer: Assignment = {
        "experiment": experiment.name,
        "arm": arm,
        "payload": experiment.payloads[arm],
        "status": status,
        "probability": None,
        "assignment_id": None,
    }
    if experiment.id_field != "user_id":
        answer["unit"] = experiment.definition.unit
    return answer
