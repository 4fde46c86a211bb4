"""The options that several commands share."""

import argparse
import tomllib
from collections.abc import Callable
from typing import Any

from milsed.core.progress import say

Add = Callable[..., object]  # a parser's add_argument
SOME_UNREADABLE = 3
CLOCK = "timezone", "recorder_timezone", "clock_from"
DEEPEST_KEY = 32


def pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} should look like NAME=VALUE")
    return key.strip(), value.strip()


def setting(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML, or else plain text."""
    key, value = pair(text)
    if key.count(".") >= DEEPEST_KEY:
        raise argparse.ArgumentTypeError("the key is nested too deeply")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value
    except RecursionError:
        raise argparse.ArgumentTypeError(f"the value of {key} is nested too deeply") from None


def threshold(text: str) -> tuple[str, float]:
    label, _, value = text.rpartition("=")
    return label, float(value)


def repeated(kind: Any, metavar: str, help: str) -> dict[str, Any]:
    return {"type": kind, "action": "append", "default": [], "metavar": metavar, "help": help}


SHARED: dict[str, dict[str, Any]] = {
    "model": {"metavar": "MODEL_DIR"},
    "--labels": {"metavar": "FILE", "help": "tags or times; or else each folder is a class"},
    "--events": {"metavar": "FILE", "help": "event times, for some recordings or for all"},
    "--events-audio": {"metavar": "DIR", "help": "where those are, if not in AUDIO_DIR"},
    "--listened": {
        "choices": ["all", "boxes"],
        "default": "all",
        "help": "with boxes, the rest of a boxed recording is unknown, and not background",
    },
    "--tags-only": {"action": "store_true", "help": "leave the times in --labels unused"},
    "--runs": {"choices": ["one", "many"], "help": "how many events a run of calls is"},
    "--recipe": {"default": "default", "metavar": "NAME|FILE.toml", "help": "see `milsed recipes`"},
    "--column": repeated(
        pair,
        "ROLE=HEADER",
        "name the column for filename, label, onset, offset, duration, group, correct",
    ),
    "--channel": {
        "type": int,
        "metavar": "N",
        "help": "use this one, counted from 1, not their mix; a model keeps the one it trained on",
    },
    "--overwrite": {"action": "store_true", "help": "replace outputs that exist"},
    "--scheduler": {"metavar": "ADDRESS", "help": "work on this Dask cluster"},
    "--tag-rule": {"choices": ["strong", "model"], "help": "tags from events, or from the pooling"},
    "--threshold": repeated(threshold, "[CLASS=]T", "for all classes, or for one"),
    "--set": repeated(setting, "KEY=VALUE", "change the recipe, as in training.epochs=5"),
}

TRAINING_DATA = ["--labels", "--events", "--events-audio", "--listened", "--tags-only", "--column"]
TRAINING_DATA += ["--channel", "--runs", "--recipe", "--set"]


def training_data(args: argparse.Namespace) -> dict[str, Any]:
    """The options that `check` and `train` share."""
    settings = {"training.times": False} if args.tags_only else {}
    settings |= {"decision.runs": args.runs} if args.runs else {}
    passed = ["events", "events_audio", "listened", "channel", "recipe"]
    options = {"settings": settings | dict(args.set), "columns": dict(args.column)}
    return options | {name: getattr(args, name) for name in passed}


def status(unreadable: int) -> int:
    if unreadable:
        say(f"milsed: {unreadable:,} recording{'s' * (unreadable > 1)} could not be read in full")
    return SOME_UNREADABLE if unreadable else 0


def clock_arguments(add: Add, purpose: str) -> None:
    add("--timezone", metavar="ZONE", help=f"{purpose}: UTC, UTC+2, Europe/Berlin")
    add("--recorder-timezone", metavar="ZONE", help="that of times in names, if it differs")
    add("--clock-from", choices=["name", "metadata"], help="believe only this for clock times")
