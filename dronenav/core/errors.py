"""The one error that users are meant to see."""


class InputError(Exception):
    """Something that the user gave cannot be used. The text is one line that names the cause."""
