"""The command line's arguments. Nothing slow is imported here, so --help is instant."""

import argparse
import tomllib
from typing import Any, NoReturn

import milsed

PCM_FORMATS = {"s16": "<i2", "s32": "<i4", "f32": "<f4"}
DEEPEST_KEY = 32


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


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


def _repeated(kind: Any, metavar: str, help: str) -> dict[str, Any]:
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
    "--column": _repeated(
        pair, "ROLE=HEADER", "name the filename, label, onset, offset, duration or group column"
    ),
    "--channel": {
        "type": int,
        "metavar": "N",
        "help": "use this one, counted from 1, not their mix; a model keeps the one it trained on",
    },
    "--overwrite": {"action": "store_true", "help": "replace outputs that exist"},
    "--scheduler": {"metavar": "ADDRESS", "help": "work on this Dask cluster"},
    "--tag-rule": {"choices": ["strong", "model"], "help": "tags from events, or from the pooling"},
    "--threshold": _repeated(threshold, "[CLASS=]T", "for all classes, or for one"),
    "--set": _repeated(setting, "KEY=VALUE", "change the recipe, as in training.epochs=5"),
}

TRAINING_DATA = ["--labels", "--events", "--events-audio", "--listened", "--tags-only", "--column"]
TRAINING_DATA += ["--channel", "--runs", "--recipe", "--set"]


def build_parser() -> Parser:
    parser = Parser(
        prog="milsed",
        description="Learn when sounds happen from clips tagged with what is in them.",
    )
    parser.add_argument("--version", action="version", version=f"milsed {milsed.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *shared: str) -> Any:
        sub = commands.add_parser(name, help=summary, description=summary)
        for option in shared:
            sub.add_argument(option, **SHARED[option])
        return sub.add_argument

    add = command(
        "demo",
        "make synthetic street scenes, then train, detect, score and plot",
        "--set",
        "--overwrite",
    )
    add("-o", "--output", default="milsed-demo", metavar="DIR")
    add("--clips", type=int, default=300, metavar="N", help="training scenes (300)")

    add = command("check", "look over clips and labels, and show the plan", *TRAINING_DATA)
    add("audio", metavar="AUDIO_DIR")

    options = [*TRAINING_DATA, "--overwrite", "--scheduler"]
    add = command("train", "train a detector from tags, times or both", *options)
    add("audio", metavar="AUDIO_DIR")
    add("-o", "--output", required=True, metavar="MODEL_DIR")
    add("--seed", type=int, metavar="N")
    add("--minutes", type=float, metavar="M", help="limit the time after feature extraction")
    add("--embedder", metavar="MODEL_DIR", help="a trained first stage for mil-dnn or mil-rnn")
    add("--cache", metavar="DIR", help="where features are kept")

    options = ["model", "--threshold", "--tag-rule", "--channel", "--scheduler", "--overwrite"]
    add = command("detect", "find events in recordings, or in live audio", *options)
    add(
        "audio", nargs="+", metavar="AUDIO", help="files or folders, or - for PCM on standard input"
    )
    add("-o", "--output", metavar="FILE", help="events: .tsv, .csv or .jsonl")
    add("--format", help="tsv, csv or jsonl; or jams, raven or audacity, into a folder")
    add("--tags", metavar="FILE", help="also write each recording's tags")
    add("--scores", metavar="DIR", help="also write frame scores")
    add("--rate", type=int, metavar="HZ", help="of standard input")
    add("--channels", type=int, default=1, metavar="N", help="of standard input (1)")
    add("--pcm", choices=PCM_FORMATS, default="s16", help="of standard input, little-endian (s16)")

    add = command("evaluate", "score events or tags against a reference", "--column", "--overwrite")
    add("reference", metavar="REFERENCE")
    add("estimate", metavar="ESTIMATE")
    add("--json", action="store_true", help="print one JSON object")
    add("--scores", metavar="DIR", help="frame scores, for mean average precision and PSDS")
    add("--confusions", metavar="FILE.png", help="draw the confusion matrix of the tags")

    options = ["--column", "--channel", "--overwrite"]
    add = command("report", "write one HTML page to look at and listen to", *options)
    add("events", metavar="EVENTS", help="what `milsed detect` wrote")
    add("audio", nargs="+", metavar="AUDIO", help="the files or folders that it was given")
    add("-o", "--output", default="report.html", metavar="FILE.html")
    add("--model", metavar="MODEL_DIR", help="adds score curves and training curves")
    add("--reference", metavar="FILE", help="adds the truth, scores, confusions and worst errors")
    add("--excerpts", type=int, default=40, metavar="N", help="the most to show (40)")

    add = command("ensemble", "save several models as one", "--tag-rule", "--overwrite")
    add("members", nargs="+", metavar="MODEL_DIR")
    add("-o", "--output", required=True, metavar="MODEL_DIR")
    add("--rule", choices=["geometric-mean", "vote"], default="geometric-mean")

    options = ["model", "--channel", "--overwrite"]
    add = command("embed", "write each recording's embeddings as NAME.npz", *options)
    add("audio", nargs="+", metavar="AUDIO")
    add("-o", "--output", required=True, metavar="DIR")

    add = command(
        "export", "write one ONNX file, from waveform to frame scores", "model", "--overwrite"
    )
    add("-o", "--output", required=True, metavar="FILE.onnx")

    add = command("recipes", "list the recipes, or print all of one's settings", "--set")
    add("recipe", nargs="?", metavar="NAME|FILE.toml")
    return parser
