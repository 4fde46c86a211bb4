"""Write one ONNX file, from waveform to frame scores."""

from argparse import Namespace

import milsed
from milsed.cli.options import Add

SHARED = ["model", "--overwrite"]


def arguments(add: Add) -> None:
    add("-o", "--output", required=True, metavar="FILE.onnx")


def run(args: Namespace) -> None:
    milsed.export(args.model, args.output, overwrite=args.overwrite)
