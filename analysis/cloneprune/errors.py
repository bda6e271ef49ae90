"""Errors whose message is meant for the user."""


class ClonepruneError(Exception):
    """Base class of the errors that the command line reports without a traceback."""


class UsageError(ClonepruneError):
    """An option, name or path is wrong."""


class FormatError(ClonepruneError):
    """A record, report or binary is damaged or of an unknown version."""


class ToolchainError(ClonepruneError):
    """A compiler or another tool is missing, unsuitable or failed."""
