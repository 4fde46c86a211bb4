"""Look over clips and labels, and show the plan."""

from argparse import Namespace

import milsed
from milsed.cli.options import SOME_UNREADABLE, TRAINING_DATA, Add, training_data
from milsed.core.errors import MilsedError

SHARED = [*TRAINING_DATA]


def arguments(add: Add) -> None:
    add("audio", metavar="AUDIO_DIR")


def run(args: Namespace) -> int:
    found = milsed.check(args.audio, args.labels, **training_data(args))
    print(found)
    if found.refusal:
        raise MilsedError(f"train would refuse this: {found.refusal}")
    return SOME_UNREADABLE if found.unreadable else 0
