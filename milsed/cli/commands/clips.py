"""Save events as audio files, in a folder for each class."""

from argparse import Namespace

import milsed
from milsed.cli.options import Add, repeated, status
from milsed.core.progress import say

SHARED = ["--column", "--overwrite"]


def arguments(add: Add) -> None:
    add("events", metavar="EVENTS", help="what `milsed detect` wrote")
    add("audio", nargs="+", metavar="AUDIO", help="the files or folders that it was given")
    add("-o", "--output", required=True, metavar="DIR")
    add("--padding", type=float, default=0.5, metavar="SECONDS", help="before and after (0.5)")
    add("--class", dest="classes", **repeated(str, "NAME", "only this class"))
    add("--top", type=int, metavar="N", help="only the most confident of each class")
    add("--channel", type=int, metavar="N", help="keep only this one, counted from 1")


def run(args: Namespace) -> int:
    options = {n: getattr(args, n) for n in ("padding", "classes", "top", "channel", "overwrite")}
    clips = milsed.write_clips(
        args.events, args.audio, args.output, columns=dict(args.column), **options
    )
    count = len(clips.table)
    say(f"{count:,} clip{' is' if count == 1 else 's are'} in {args.output}, listed in clips.csv")
    return status(len(clips.failures))
