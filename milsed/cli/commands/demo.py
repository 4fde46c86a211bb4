"""Make synthetic street scenes, then train, detect, score and plot."""

from argparse import Namespace
from pathlib import Path

from milsed.cli.options import Add

SHARED = ["--set", "--overwrite"]


def arguments(add: Add) -> None:
    add("-o", "--output", default="milsed-demo", metavar="DIR")
    add("--clips", type=int, default=300, metavar="N", help="training scenes (300)")


def run(args: Namespace) -> None:
    from milsed.demo.run import run_demo

    run_demo(Path(args.output), args.clips, dict(args.set), args.overwrite)
