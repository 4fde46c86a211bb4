"""The command line that the experiment scripts share."""

import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from typing import NoReturn

from milsed.cli import guarded
from milsed.cli.options import SHARED
from milsed.cli.parser import Parser
from milsed.studies.corpus import open_corpus
from milsed.studies.study import Budget, Study


def study_parser(description: str | None) -> Parser:
    parser = Parser(description=description)
    add = parser.add_argument
    add("data", help="the DCASE 2017 Task 4 download, or a folder in the scenes' layout")
    add("-o", "--output", default="runs", metavar="DIR", help="for runs and tables (runs)")
    add("--part", default="test", help="the set to score on: test, dev or evaluation")
    add("--cache", metavar="DIR", help="where features are kept")
    add("--scheduler", **SHARED["--scheduler"])
    add = parser.add_argument_group(
        "a reduced budget, which validates on each clip once"
    ).add_argument
    add("--epochs", type=int)
    add("--steps", type=int, help="per epoch")
    add("--light-steps", type=int, help="per epoch, for networks without convolutions")
    add("--width", type=float, help="of the convolutional networks")
    add("--copied-clips", type=int, help="how many clips get muda's copies")
    return parser


def open_study(args: Namespace) -> Study:
    budget = Budget(**{field.name: getattr(args, field.name) for field in fields(Budget)})
    options = {"part": args.part, "cache": args.cache, "scheduler": args.scheduler}
    return Study(open_corpus(args.data), args.output, budget, **options)


def run_script(main: Callable[[], int | None]) -> NoReturn:
    sys.exit(guarded(main))
