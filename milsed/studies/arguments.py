"""The command line that the experiment scripts share."""

import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from typing import NoReturn

from milsed.cli import guarded
from milsed.cli.options import SHARED
from milsed.cli.parser import Parser
from milsed.core.progress import say
from milsed.studies.corpus import open_corpus
from milsed.studies.costs import Work, check_disk, describe, estimate
from milsed.studies.study import Budget, Study

FEWEST_STEPS_TO_FORECAST = 100  # a shorter run takes little longer than its trial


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


def paper_parser(description: str | None) -> Parser:
    """For a script that calls `forecast`."""
    parser = study_parser(description)
    parser.add_argument(
        "--estimate", action="store_true", help="print the time and disk that it needs, and stop"
    )
    return parser


def forecast(args: Namespace, work: Work) -> None:
    """Say what the work will cost, and refuse it if the disk is too small."""
    if args.estimate:
        print(describe(estimate(work)))
        sys.exit()
    left = [recipe.training for study, recipes in work for recipe in study.unfinished(recipes)]
    is_long = any(t.steps == "auto" or t.steps * t.epochs >= FEWEST_STEPS_TO_FORECAST for t in left)
    if is_long and not args.scheduler:  # this machine says nothing of a cluster's workers
        costs = estimate(work)
        say(describe(costs))
        check_disk(costs)


def open_study(args: Namespace) -> Study:
    budget = Budget(**{field.name: getattr(args, field.name) for field in fields(Budget)})
    options = {"part": args.part, "cache": args.cache, "scheduler": args.scheduler}
    return Study(open_corpus(args.data), args.output, budget, **options)


def run_script(main: Callable[[], int | None]) -> NoReturn:
    sys.exit(guarded(main))
