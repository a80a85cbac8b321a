"""What the report says of units and rewards that did not simply count."""

from pydantic import BaseModel, Field


class Tallies(BaseModel):
    late_rewards: int
    early_rewards: int = Field(0, description="They happened before their unit entered.")
    capped_rewards: int = Field(description="Those that `max` or `unit_max` limited.")
    capped_share: float = Field(0, description="The share of the total that those limits kept out.")
    unassigned_rewards: int = Field(description="They named the experiment, but no unit of it.")
    matched_rewards: int = Field(0, description="They named no experiment, and reached a unit.")
    unmatched_rewards: int = Field(0, description="They named no experiment, and reached no unit.")
    id_mismatch: str | None = Field(None, description="Why rewards seem to carry the wrong ids.")
    in_two_arms: int = Field(0, description="People whose login joined units of different arms.")
    withdrawn_units: int = Field(0, description="Taken out, because they never saw their arm.")
