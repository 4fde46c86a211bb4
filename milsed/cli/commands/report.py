"""Write one HTML page to look at and listen to."""

from argparse import Namespace

import milsed
from milsed.cli.options import Add, status
from milsed.core.progress import say

SHARED = ["--column", "--channel", "--overwrite"]


def arguments(add: Add) -> None:
    add("events", metavar="EVENTS", help="what `milsed detect` wrote")
    add("audio", nargs="+", metavar="AUDIO", help="the files or folders that it was given")
    add("-o", "--output", default="report.html", metavar="FILE.html")
    add("--model", metavar="MODEL_DIR", help="adds score curves and training curves")
    add("--reference", metavar="FILE", help="adds the truth, scores, confusions and worst errors")
    add("--excerpts", type=int, default=40, metavar="N", help="the most to show (40)")


def run(args: Namespace) -> int:
    options = {
        n: getattr(args, n) for n in ("model", "reference", "channel", "excerpts", "overwrite")
    }
    failures = milsed.write_report(
        args.events, args.audio, args.output, columns=dict(args.column), **options
    )
    say(f"The report is in {args.output}")
    return status(len(failures))
