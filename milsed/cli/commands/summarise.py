"""Count events by site, period and class, beside the time that was recorded."""

from argparse import Namespace

import milsed
from milsed.cli.options import CLOCK, Add, clock_arguments, repeated, status
from milsed.core.progress import say, some

SHARED = ["--column", "--overwrite"]


def arguments(add: Add) -> None:
    add("events", metavar="EVENTS", help="what `milsed detect` wrote")
    add("audio", nargs="+", metavar="AUDIO", help="the files or folders that it was given")
    add("-o", "--output", required=True, metavar="FILE", help="the table: .csv or .tsv")
    add("--by", choices=["hour", "day", "recording"], default="day", help="the period (day)")
    clock_arguments(add, "count the days and hours of this zone")
    add("--sites", metavar="FILE", help="a table of filename or folder, site, and maybe start")
    add("--model", metavar="MODEL_DIR", help="its classes get rows even if never detected")
    add("--class", dest="classes", **repeated(str, "NAME", "count only this, detected or not"))
    add("--presence", metavar="FILE", help="also write a site-by-day table of 1, 0 and empty")
    add("--plot", metavar="FILE.png", help="also draw activity by date and hour")
    add("--trust-headers", action="store_true", help="do not decode FLAC or MP3 to find damage")


def run(args: Namespace) -> int:
    passed = "by", *CLOCK, "sites", "model", "classes", "presence", "plot", "trust_headers"
    options = {name: getattr(args, name) for name in (*passed, "overwrite")}
    summary = milsed.summarise(
        args.events, args.audio, args.output, columns=dict(args.column), **options
    )
    table = summary.table
    count, sites = table["events"].sum(), some(list(table["site"].unique()))
    say(f"{count:,} event{'s' * int(count != 1)} at {sites}; the table is in {args.output}")
    return status(len(summary.failures))
