"""Errors whose message is written for the user, and is shown as it is."""


class SubsetLabError(Exception):
    """Something the user can understand and act on."""


class InputError(SubsetLabError, ValueError):
    """A file, array or option that cannot be used."""


class LimitError(InputError):
    """Input past a stated limit."""


class UnavailableError(SubsetLabError, RuntimeError):
    """Something that must be downloaded is out of reach."""


class StorageError(SubsetLabError):
    """A project or output could not be read or written."""


class AccessError(SubsetLabError):
    """The visitor may not do this."""


class CancelledError(SubsetLabError):
    """Raised from a progress callback to stop the work that calls it."""
