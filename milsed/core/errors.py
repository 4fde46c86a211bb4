"""The errors that a user can cause. Their messages are single lines meant to be read as is."""


class MilsedError(Exception):
    """Bad input, a bad setting or a missing requirement."""


class AudioError(MilsedError):
    """One recording cannot be read. Batches name it and go on."""


class NotText(MilsedError):
    """A file that should be text is not."""
