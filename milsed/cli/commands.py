"""What each command does: a call to the Python API, and the printing."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

import milsed
from milsed.cli.parser import PCM_FORMATS
from milsed.core.errors import MilsedError
from milsed.core.outputs import claimed
from milsed.core.progress import say

SOME_UNREADABLE = 3


def demo(args: Namespace) -> None:
    from milsed.demo.run import run_demo

    run_demo(Path(args.output), args.clips, dict(args.set), args.overwrite)


def _training_data(args: Namespace) -> dict[str, Any]:
    """The options that `check` and `train` share."""
    settings = {"training.times": False} if args.tags_only else {}
    settings |= {"decision.runs": args.runs} if args.runs else {}
    passed = ["events", "events_audio", "listened", "channel", "recipe"]
    options = {"settings": settings | dict(args.set), "columns": dict(args.column)}
    return options | {name: getattr(args, name) for name in passed}


def check(args: Namespace) -> int:
    found = milsed.check(args.audio, args.labels, **_training_data(args))
    print(found)
    if found.refusal:
        raise MilsedError(f"train would refuse this: {found.refusal}")
    return SOME_UNREADABLE if found.unreadable else 0


def train(args: Namespace) -> int:
    passed = ["seed", "minutes", "embedder", "overwrite", "cache", "scheduler"]
    options = _training_data(args) | {name: getattr(args, name) for name in passed}
    model = milsed.train(args.audio, args.labels, args.output, **options)
    say(f"The model is in {args.output}")
    return _status(len(model.manifest.provenance["unreadable"]))


def detect(args: Namespace) -> int:
    is_live = args.audio == ["-"]
    if is_live and (args.rate is None or args.output or args.tags or args.scores):
        raise MilsedError("standard input needs its --rate, and its events go to standard output")
    if not is_live and args.output is None:
        raise MilsedError("say where the events go, as in -o events.tsv")
    thresholds = dict(args.threshold)
    detector = milsed.load(args.model).deciding(thresholds=thresholds.pop("", None))
    detector = detector.deciding(thresholds=thresholds, tags=args.tag_rule)
    if is_live:
        return _detect_live(detector, args)
    passed = "format", "tags", "scores", "channel", "scheduler", "overwrite"
    options = {name: getattr(args, name) for name in passed}
    return _status(len(detector.detect_to(args.audio, args.output, **options)))


def _detect_live(detector: "milsed.Detector", args: Namespace) -> int:
    from milsed.audio.limits import check_layout
    from milsed.labels.writing import event_record

    check_layout(args.rate, args.channels, detector.channel(args.channel))
    live = detector.live(args.rate, channel=args.channel)
    live.push(np.zeros((0, args.channels)))  # the delay depends on their number
    say(f"Listening; an event is printed at most {live.delay:.1f} s after it ends")
    for event in live.events(
        _pcm_blocks(np.dtype(PCM_FORMATS[args.pcm]), args.channels, args.rate)
    ):
        print(json.dumps(event_record(event), ensure_ascii=False), flush=True)
    return 0


def _pcm_blocks(sample: np.dtype, channels: int, rate: int) -> Iterator[np.ndarray]:
    frame = sample.itemsize * channels
    try:
        while data := sys.stdin.buffer.read(frame * max(1, rate // 20)):
            yield np.frombuffer(data, sample, len(data) // frame * channels).reshape(-1, channels)
    except KeyboardInterrupt:  # the usual way to end a stream; its open events still count
        return


def evaluate(args: Namespace) -> None:
    picture, tables = args.confusions, [args.reference, args.estimate]
    with claimed(picture, tables, overwrite=args.overwrite) if picture else nullcontext():
        scored = milsed.evaluate(*tables, scores=args.scores, columns=dict(args.column))
        print(json.dumps(scored.to_dict(), indent=1, ensure_ascii=False) if args.json else scored)
        if picture:
            from milsed.drawing.plots import save_figure

            save_figure(scored.plot_confusions(), picture)


def report(args: Namespace) -> int:
    options = {
        n: getattr(args, n) for n in ("model", "reference", "channel", "excerpts", "overwrite")
    }
    failures = milsed.write_report(
        args.events, args.audio, args.output, columns=dict(args.column), **options
    )
    say(f"The report is in {args.output}")
    return _status(len(failures))


def ensemble(args: Namespace) -> None:
    milsed.ensemble(
        args.members, args.output, rule=args.rule, tags=args.tag_rule, overwrite=args.overwrite
    )
    say(f"The ensemble is in {args.output}")


def embed(args: Namespace) -> int:
    from milsed.audio import name_audio
    from milsed.models import load_model
    from milsed.models.embedding_files import embed_to_files

    model, paths = load_model(args.model), name_audio(args.audio)
    options = {"channel": model.channel(args.channel), "overwrite": args.overwrite}
    return _status(len(embed_to_files(model, paths, args.output, **options)))


def export(args: Namespace) -> None:
    milsed.export(args.model, args.output, overwrite=args.overwrite)


def recipes(args: Namespace) -> None:
    from milsed.recipes import recipe_names

    if args.recipe is None:
        print("\n".join(recipe_names()))
    else:
        print(milsed.load_recipe(args.recipe, dict(args.set)).model_dump_json(indent=1))


def _status(unreadable: int) -> int:
    if unreadable:
        say(f"milsed: {unreadable:,} recording{'s' * (unreadable > 1)} could not be read in full")
    return SOME_UNREADABLE if unreadable else 0
