"""The one error that is shown without a traceback."""


class UserError(ValueError):
    """A problem with data, settings or the machine, worded so that the user can fix it."""
