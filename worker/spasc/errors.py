"""The failures that we expect. Each message gives the cause and the cure."""


class SpascError(Exception):
    """Something outside the program must be put right. The exit status is 1."""

    exit_status = 1


class UsageError(SpascError, ValueError):
    """A wrong call or a wrong file. The exit status is 2."""

    exit_status = 2


class DamagedStateError(SpascError):
    """Stored bytes are not what was written. If they were a local copy, it is fetched again."""


class UnavailableError(SpascError):
    """A service that we need does not answer for now. The worker waits for it."""
