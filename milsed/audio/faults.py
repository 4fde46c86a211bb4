"""What can be wrong with a file that is read all the same."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from milsed.core.errors import AudioError
from milsed.core.progress import say


class Fault(NamedTuple):
    text: str
    is_loss: bool  # some of the recording is gone


WRONG_LENGTH = Fault("its header's length is wrong or missing; all its sound is read", False)


def cut_short(seconds: float) -> Fault:
    return Fault(f"it is truncated; the first {seconds:.2f} s are read", True)


def describe(path: object, faults: Iterable[Fault]) -> str:
    return f"{path}: {'; also, '.join(fault.text for fault in faults)}"


def note_faults(
    failures: dict[str, str], name: str, source: object, faults: Sequence[Fault] | AudioError
) -> None:
    """Say what is wrong with a recording, and list it among `failures` if any of it is lost."""
    if isinstance(faults, AudioError):
        failures[name] = str(faults)
        say(f"Skipped {faults}")
    elif faults:
        say(line := describe(source, faults))
        if any(fault.is_loss for fault in faults):
            failures[name] = line
