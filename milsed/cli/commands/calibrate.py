"""Set thresholds for a wanted precision, and make confidences probabilities."""

from argparse import Namespace

import milsed
from milsed.cli.options import Add, status
from milsed.core.progress import say

SHARED = ["model", "--column", "--channel", "--overwrite"]


def arguments(add: Add) -> None:
    add("labels", metavar="LABELS", help="verdicts, boxes or tags")
    add(
        "audio", nargs="+", metavar="AUDIO", help="files or folders that the model did not train on"
    )
    add("-o", "--output", required=True, metavar="NEW_MODEL_DIR")
    add(
        "--precision",
        type=float,
        default=0.9,
        metavar="P",
        help="the share of each class's detections that should be right (0.9)",
    )


def run(args: Namespace) -> int:
    result = milsed.calibrate(
        args.model,
        args.labels,
        args.audio,
        args.output,
        precision=args.precision,
        columns=dict(args.column),
        channel=args.channel,
        overwrite=args.overwrite,
    )
    print(result)
    say(f"The calibrated model is in {args.output}")
    return status(len(result.failures))
