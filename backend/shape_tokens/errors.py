"""The errors that are meant for people to read."""


class ShapeTokensError(Exception):
    """A problem that the user can act on. Every interface shows its message as it is."""


class Cancelled(ShapeTokensError):
    """Raised by a progress callback to stop the operation that called it."""


class Unreachable(ShapeTokensError):
    """The server cannot be reached, or went away. A job that failed so may be sent again."""
