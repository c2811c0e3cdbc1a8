"""The one exception that means "the user can fix this"."""


class InputError(ValueError):
    """A mistake in the data, the options or the paths. The message says how to mend it."""
