"""Find events in recordings, or in live audio."""

import json
import math
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

import milsed
from milsed.cli.options import CLOCK, Add, clock_arguments, status
from milsed.core.errors import MilsedError
from milsed.core.progress import say

if TYPE_CHECKING:
    import numpy as np

PCM_FORMATS = {"s16": "<i2", "s32": "<i4", "f32": "<f4"}
SHARED = ["model", "--threshold", "--tag-rule", "--channel", "--scheduler", "--overwrite"]


def arguments(add: Add) -> None:
    add(
        "audio", nargs="+", metavar="AUDIO", help="files or folders, or - for PCM on standard input"
    )
    add("-o", "--output", metavar="FILE", help="events: .tsv, .csv or .jsonl")
    add("--format", help="tsv, csv or jsonl; or jams, raven or audacity, into a folder")
    add("--tags", metavar="FILE", help="also write each recording's tags")
    add("--scores", metavar="DIR", help="also write frame scores")
    clock_arguments(add, "also write each event's clock time, in this zone")
    add("--rate", type=int, metavar="HZ", help="of standard input")
    add("--channels", type=int, default=1, metavar="N", help="of standard input (1)")
    add("--pcm", choices=PCM_FORMATS, default="s16", help="of standard input, little-endian (s16)")
    add("--announce", action="store_true", help="also print live events when they start")
    add("--hop", type=float, metavar="SECONDS", help="between looks (2, or 0.25 with --announce)")


def run(args: Namespace) -> int:
    is_live = args.audio == ["-"]
    if is_live and (args.rate is None or args.output or args.tags or args.scores):
        raise MilsedError("standard input needs its --rate, and its events go to standard output")
    if is_live and any(getattr(args, name) for name in CLOCK):
        raise MilsedError("clock times come from files, so standard input has none")
    if not is_live and (args.announce or args.hop is not None):
        raise MilsedError("--announce and --hop are for live audio, which is given as -")
    if not is_live and args.output is None:
        raise MilsedError("say where the events go, as in -o events.tsv")
    thresholds = dict(args.threshold)
    detector = milsed.load(args.model).deciding(thresholds=thresholds.pop("", None))
    detector = detector.deciding(thresholds=thresholds, tags=args.tag_rule)
    if is_live:
        return _detect_live(detector, args)
    passed = "format", "tags", "scores", "channel", "scheduler", "overwrite", *CLOCK
    options = {name: getattr(args, name) for name in passed}
    return status(len(detector.detect_to(args.audio, args.output, **options)))


def _detect_live(detector: milsed.Detector, args: Namespace) -> int:
    import numpy as np

    from milsed.audio.limits import check_layout
    from milsed.labels import Event
    from milsed.labels.writing import event_record

    check_layout(args.rate, args.channels, detector.channel(args.channel))
    listen = detector.announcer if args.announce else detector.live
    live = listen(args.rate, channel=args.channel, **{} if args.hop is None else {"hop": args.hop})
    live.push(np.zeros((0, args.channels)))  # the delay depends on their number
    ending = f"at most {math.ceil(10 * live.delay) / 10:g} s after it ends"
    if args.announce:
        say(f"Listening; an event is printed when it starts, and again {ending}")
    else:
        say(f"Listening; an event is printed {ending}. --announce also prints its start")
    for report in live.events(_pcm_blocks(PCM_FORMATS[args.pcm], args.channels, args.rate)):
        record = event_record(report) if isinstance(report, Event) else report.record()
        print(json.dumps(record, ensure_ascii=False), flush=True)
    return 0


def _pcm_blocks(sample: str, channels: int, rate: int) -> Iterator[np.ndarray]:
    import numpy as np

    frame = np.dtype(sample).itemsize * channels
    try:
        while data := sys.stdin.buffer.read(frame * max(1, rate // 20)):
            yield np.frombuffer(data, sample, len(data) // frame * channels).reshape(-1, channels)
    except KeyboardInterrupt:  # the usual way to end a stream; its open events still count
        return
