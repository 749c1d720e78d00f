"""The error that users are meant to read."""


class UserError(Exception):
    """Bad input or a bad environment. The message names the cause and is shown without a traceback."""
