"""How the store fails."""


class StoreError(Exception):
    pass


class StoreUnavailableError(StoreError):
    """Redis did not answer, or refused. A write may or may not have happened."""


class StoreUnfitError(StoreError):
    """This Redis or its data cannot be used, and waiting will not help."""
