"""The errors that users are meant to see."""


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class ServerBusyError(InputError):
    """The server has more work than it takes on at once."""


class JobStoppedError(InputError):
    """The user asked for a run to end early."""
