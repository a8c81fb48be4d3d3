"""Errors that the command line shows as one message, with no traceback."""


class InputError(ValueError):
    """The user's file, flag or setting is wrong (exit 2). The message names the place and the way out."""


class WorkError(RuntimeError):
    """The input was fine, but the work could not be finished (exit 1)."""
