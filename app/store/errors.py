"""How the store fails."""


class StoreUnavailableError(Exception):
    """Redis did not answer, or refused. A write may or may not have happened."""


class StoreUnfitError(Exception):
    """This Redis or its data cannot be used, and waiting will not help."""
