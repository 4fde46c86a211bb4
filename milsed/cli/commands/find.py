"""Find more of a sound, from one example of it or a few."""

from argparse import Namespace

import milsed
from milsed.cli.options import Add, repeated, setting, status
from milsed.core.progress import say

SHARED = ["--column", "--channel", "--overwrite"]


def arguments(add: Add) -> None:
    add(
        "example",
        metavar="EXAMPLE",
        help="a file, a span such as pond.wav@12.3-12.9, a folder, or events or verdicts",
    )
    add("audio", nargs="+", metavar="AUDIO", help="the files or folders to search")
    add("-o", "--output", required=True, metavar="FILE", help="matches: .tsv, .csv or .jsonl")
    add("--example", dest="more", **repeated(str, "EXAMPLE", "another example"))
    add("--not", dest="unwanted", **repeated(str, "EXAMPLE", "a counter-example"))
    add("--label", metavar="NAME", help="what to call the matches; from a table, only this class")
    add("--top", type=int, default=100, metavar="N", help="the most matches of a class (100)")
    add("--model", metavar="MODEL_DIR", help="judge likeness by a trained model")
    add("--backbone", metavar="FILE", help="or by a pretrained one: a path, or a Hugging Face name")
    add("--set", **repeated(setting, "KEY=VALUE", "backbone.rate, .window or .output"))
    add("--examples-audio", metavar="DIR", help="where a table's recordings are, if not in AUDIO")
    add("--cache", metavar="DIR", help="where the index is kept")


def run(args: Namespace) -> int:
    passed = [
        "label",
        "top",
        "model",
        "backbone",
        "examples_audio",
        "channel",
        "cache",
        "overwrite",
    ]
    options = {name: getattr(args, name) for name in passed}
    options |= {"settings": dict(args.set), "columns": dict(args.column)}
    matches = milsed.find(
        [args.example, *args.more],
        args.audio,
        args.output,
        counter_examples=args.unwanted,
        **options,
    )
    say(f"The best {len(matches):,} matches are in {args.output}" if matches else "Nothing matches")
    if matches:
        say("They are only ranked: review them with `milsed report`, and train on the verdicts")
    return status(len(matches.failures))
