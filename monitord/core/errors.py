"""The one error that the command line shows without a traceback."""


class UserError(Exception):
    """Bad input or a bad environment. The message names the cause and the fix; the exit code is 2."""
