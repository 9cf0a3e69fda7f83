"""The one exception that commands show as a message instead of a traceback."""


class FloodwardError(Exception):
    """Something that the user can put right. The message names the cause."""
