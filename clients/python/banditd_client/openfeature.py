"""An OpenFeature provider whose `track()` sends rewards. It needs the extra `openfeature`."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, cast

from openfeature.evaluation_context import EvaluationContext
from openfeature.exception import ErrorCode
from openfeature.flag_evaluation import FlagResolutionDetails, Reason
from openfeature.provider import AbstractProvider, Metadata
from openfeature.track import TrackingEventDetails

from .client import AsyncClient, BaseClient, Client
from .results import Assignment

T = TypeVar("T")

UNIT_IDS = "user_id", "session_id", "cluster_id"
ASSIGN_FIELDS = "previous_id", "segments", "context", "enroll", "force", "user_agent"
REWARD_FIELDS = "experiment", "event_id", "assignment_id", "at"
REASONS = {
    "new": Reason.SPLIT,
    "returning": Reason.SPLIT,
    "preview": Reason.SPLIT,
    "forced": Reason.TARGETING_MATCH,
    "paused": Reason.DISABLED,
    "degraded": Reason.UNKNOWN,
    "remembered": Reason.CACHED,
}


def _resolvers(*types: type) -> tuple[Any, Any]:
    """The SDK wants a method for each type of value, and another that is async."""

    def resolve(
        self: "BanditdProvider",
        flag_key: str,
        default_value: T,
        evaluation_context: EvaluationContext | None = None,
    ) -> FlagResolutionDetails[T]:
        fields = _fields(evaluation_context, ASSIGN_FIELDS)
        return _details(Client.assign(self.client, flag_key, **fields), default_value, types)

    async def resolve_async(
        self: "BanditdProvider",
        flag_key: str,
        default_value: T,
        evaluation_context: EvaluationContext | None = None,
    ) -> FlagResolutionDetails[T]:
        fields = _fields(evaluation_context, ASSIGN_FIELDS)
        return _details(
            await AsyncClient.assign(self.client, flag_key, **fields), default_value, types
        )

    return resolve, resolve_async


class BanditdProvider(AbstractProvider):
    """A flag is an experiment, and a tracking event is a metric."""

    def __init__(self, client: BaseClient) -> None:
        super().__init__()
        self.client = client

    resolve_boolean_details, resolve_boolean_details_async = _resolvers(bool)
    resolve_string_details, resolve_string_details_async = _resolvers(str)
    resolve_integer_details, resolve_integer_details_async = _resolvers(int)
    resolve_float_details, resolve_float_details_async = _resolvers(float)
    resolve_object_details, resolve_object_details_async = _resolvers(dict, list)

    def get_metadata(self) -> Metadata:
        return Metadata(name="banditd")

    def track(
        self,
        tracking_event_name: str,
        evaluation_context: EvaluationContext | None = None,
        tracking_event_details: TrackingEventDetails | None = None,
    ) -> None:
        """It does not wait for the answer."""
        details = tracking_event_details or TrackingEventDetails()
        fields = _fields(evaluation_context, ["previous_id"])
        fields |= _given(details.attributes, REWARD_FIELDS)
        self.client._reward(metric=tracking_event_name, value=details.value, **fields)

    def shutdown(self) -> None:
        Client.flush(self.client)


def _given(attributes: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: attributes[name] for name in names if attributes.get(name) not in (None, "")}


def _fields(context: EvaluationContext | None, names: Sequence[str]) -> dict[str, Any]:
    """The targeting key is the id of the unit, of whichever kind."""
    context = context or EvaluationContext()
    ids: dict[str, Any] = dict.fromkeys(UNIT_IDS, context.targeting_key or None)
    return ids | _given(context.attributes, [*UNIT_IDS, *names])


def _details(found: Assignment, default: T, types: Sequence[type]) -> FlagResolutionDetails[T]:
    if found.status == "default":
        return FlagResolutionDetails(default, reason=Reason.DEFAULT)
    value = found.arm if found.payload is None else found.payload
    if type(value) not in types:
        message = f"The arm '{found.arm}' has a value of type {type(value).__name__}."
        return FlagResolutionDetails(default, ErrorCode.TYPE_MISMATCH, message, Reason.ERROR)
    metadata = {name: getattr(found, name) for name in ("status", "assignment_id", "probability")}
    return FlagResolutionDetails(
        cast(T, value),
        reason=REASONS.get(found.status, Reason.STATIC),
        variant=found.arm,
        flag_metadata=_given(metadata, list(metadata)),
    )
