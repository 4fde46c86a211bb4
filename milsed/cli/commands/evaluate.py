"""Score events or tags against a reference, or against verdicts."""

import json
from argparse import Namespace
from contextlib import nullcontext

import milsed
from milsed.cli.options import Add
from milsed.core.outputs import claimed

SHARED = ["--column", "--overwrite"]


def arguments(add: Add) -> None:
    add("reference", metavar="REFERENCE")
    add("estimate", metavar="ESTIMATE")
    add("--json", action="store_true", help="print one JSON object")
    add("--scores", metavar="DIR", help="frame scores, for mean average precision and PSDS")
    add("--confusions", metavar="FILE.png", help="draw the confusion matrix of the tags")


def run(args: Namespace) -> None:
    picture, tables = args.confusions, [args.reference, args.estimate]
    with claimed(picture, tables, overwrite=args.overwrite) if picture else nullcontext():
        scored = milsed.evaluate(*tables, scores=args.scores, columns=dict(args.column))
        print(json.dumps(scored.to_dict(), indent=1, ensure_ascii=False) if args.json else scored)
        if picture:
            from milsed.drawing.plots import save_figure

            save_figure(scored.plot_confusions(), picture)
