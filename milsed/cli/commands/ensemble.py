"""Save several models as one."""

from argparse import Namespace

import milsed
from milsed.cli.options import Add
from milsed.core.progress import say

SHARED = ["--tag-rule", "--overwrite"]


def arguments(add: Add) -> None:
    add("members", nargs="+", metavar="MODEL_DIR")
    add("-o", "--output", required=True, metavar="MODEL_DIR")
    add("--rule", choices=["geometric-mean", "vote"], default="geometric-mean")


def run(args: Namespace) -> None:
    milsed.ensemble(
        args.members, args.output, rule=args.rule, tags=args.tag_rule, overwrite=args.overwrite
    )
    say(f"The ensemble is in {args.output}")
