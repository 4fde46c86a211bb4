"""What can be wrong with a file that is read all the same."""

from collections.abc import Iterable
from typing import NamedTuple


class Fault(NamedTuple):
    text: str
    is_loss: bool  # some of the recording is gone


WRONG_LENGTH = Fault("its header's length is wrong or missing; all its sound is read", False)


def cut_short(seconds: float) -> Fault:
    return Fault(f"it is truncated; the first {seconds:.2f} s are read", True)


def describe(path: object, faults: Iterable[Fault]) -> str:
    return f"{path}: {'; also, '.join(fault.text for fault in faults)}"
