"""Train a detector from tags, times or both."""

from argparse import Namespace

import milsed
from milsed.cli.options import TRAINING_DATA, Add, status, training_data
from milsed.core.progress import say

SHARED = [*TRAINING_DATA, "--overwrite", "--scheduler"]


def arguments(add: Add) -> None:
    add("audio", metavar="AUDIO_DIR")
    add("-o", "--output", required=True, metavar="MODEL_DIR")
    add("--seed", type=int, metavar="N")
    add("--minutes", type=float, metavar="M", help="limit the time after feature extraction")
    add("--from", dest="start_from", metavar="MODEL_DIR", help="go on from this model")
    add("--backbone", metavar="FILE", help="a pretrained model, or its name on Hugging Face")
    add("--unlabelled", nargs="+", default=[], metavar="AUDIO", help="for the backbone to label")
    add("--embedder", metavar="MODEL_DIR", help="a trained first stage for mil-dnn or mil-rnn")
    add("--cache", metavar="DIR", help="where features are kept")


def run(args: Namespace) -> int:
    passed = ["seed", "minutes", "embedder", "overwrite", "cache", "scheduler"]
    passed += ["start_from", "backbone", "unlabelled"]
    options = training_data(args) | {name: getattr(args, name) for name in passed}
    model = milsed.train(args.audio, args.labels, args.output, **options)
    say(f"The model is in {args.output}")
    return status(len(model.manifest.provenance["unreadable"]))
