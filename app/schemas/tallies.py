"""What the report says of units and rewards that did not simply count."""

from pydantic import BaseModel


class Tallies(BaseModel):
    late_rewards: int
    capped_rewards: int
    unassigned_rewards: int
