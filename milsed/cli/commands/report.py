"""Write one HTML page on which to see, hear and judge the events."""

from argparse import Namespace

import milsed
from milsed.cli.options import Add, repeated, status
from milsed.core.progress import say

SHARED = ["--column", "--channel", "--overwrite"]


def arguments(add: Add) -> None:
    add("events", metavar="EVENTS", help="what `milsed detect` or `milsed find` wrote")
    add("audio", nargs="+", metavar="AUDIO", help="the files or folders that it was given")
    add("-o", "--output", default="report.html", metavar="FILE.html")
    add("--model", metavar="MODEL_DIR", help="sets the time scale and band, and adds its scores")
    add("--reference", metavar="FILE", help="adds the truth, scores, confusions and worst errors")
    add("--excerpts", type=int, default=200, metavar="N", help="the most events to hold (200)")
    add(
        "--for",
        dest="purpose",
        default="overview",
        metavar="PURPOSE",
        help="which events: overview (the default), best, calibration or teaching",
    )
    add("--skip", **repeated(str, "VERDICTS", "leave out the events that have a verdict here"))
    add("--seed", type=int, default=0, metavar="N", help="for another sample (0)")


def run(args: Namespace) -> int:
    passed = ["model", "reference", "excerpts", "purpose", "skip", "seed", "channel", "overwrite"]
    options = {name: getattr(args, name) for name in passed}
    failures = milsed.write_report(
        args.events, args.audio, args.output, columns=dict(args.column), **options
    )
    say(f"The report is in {args.output}")
    return status(len(failures))
