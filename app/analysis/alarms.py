"""The alarms that stand, each with a sentence."""

from .observations import Observations


def alarms_of(observed: Observations) -> dict[str, str]:
    """By their names in the report's `checks`, the gravest first."""
    cause = "the segment depends on the arm" if observed.segment else "units were lost on the way"
    alarms = {}
    if observed.data_loss:
        alarms["data_loss"] = (
            "Redis lost some of the counts, so the arms cannot be compared until an operator has "
            "looked into it and cleared the alarm."
        )
    if observed.conclusion.sample_ratio:
        alarms["sample_ratio"] = (
            "The arms' numbers of units do not match their weights, so they cannot be compared; "
            f"check whether {cause}."
        )
    if observed.conclusion.burst:
        alarms["burst"] = (
            "The result rests on a burst of rewards that the rest of the data contradicts; "
            "check the history for made-up traffic or a fault in tracking."
        )
    return alarms
