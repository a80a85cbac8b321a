"""The shapes of changes to experiments, and of the config's history."""

from datetime import datetime

from pydantic import BaseModel, Field

from .examples import example


@example(
    version=2, time="2027-01-02T09:30:00Z", source="banditd.yaml", changes=["banner: archived"]
)
class Version(BaseModel):
    version: int
    time: datetime
    source: str
    changes: list[str]


@example(version=2, applied=True, changes=["checkout-button: arms.blue: added"])
class Applied(BaseModel):
    version: int = Field(description="The config's version now.")
    applied: bool = Field(description="False for a dry run, and if nothing would change.")
    changes: list[str]


@example(name="headline-4711", changes=['winner: none -> "b"'])
class Saved(BaseModel):
    name: str
    changes: list[str] = Field(description="Empty if it already was as asked.")
