"""What the service tells people of."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field
from pydantic_core import from_json

from .examples import example

EventType = Literal["recommendation", "arm_stopped", "alarm", "ended"]


@example(
    id=1798882200000,
    time="2027-01-02T09:30:00Z",
    type="ended",
    experiment="checkout-button",
    arm="green",
    text="checkout-button has ended, and everyone now sees green.",
)
class Event(BaseModel):
    id: int = Field(0, description="Later events have higher ones.")
    time: datetime
    type: EventType | str = Field(description="Later releases may add others.")
    experiment: str
    arm: str | None = Field(description="The one that is recommended, stopped or shipped.")
    text: str = Field(description="One sentence.")

    @classmethod
    def read(cls, id: int, stored: bytes) -> Self:
        return cls(id=id, **from_json(stored))

    def stored_form(self) -> str:
        """Redis gives it its id."""
        return self.model_dump_json(exclude={"id"})


class Events(BaseModel):
    events: list[Event]
