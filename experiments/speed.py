"""Time and peak memory of whole `milsed` processes, beside the plain stack's in the same run.

Run it on an idle Linux machine. It makes its inputs from the scenes, in the output folder.
"""

import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits
from timing import MILSED, emptied, timed

import milsed
from milsed.audio import read_audio, resample
from milsed.cli.parser import Parser
from milsed.core.progress import say
from milsed.core.runtime import NETWORK_FILE, Runtime
from milsed.models import load_model
from milsed.studies import run_script

IN_PYTHON = "import milsed, sys; milsed.load(sys.argv[1]).detect(sys.argv[2]).events"
EMBEDDING = """
import pathlib, sys, tempfile
from milsed.backbones import EmbeddingCache, open_backbone
with tempfile.TemporaryDirectory() as cache:
    backbone = open_backbone(sys.argv[1])
    EmbeddingCache(backbone, backbone.window, pathlib.Path(cache)).embeddings(sys.argv[2:])
"""
# By libsndfile, which is quicker than FFmpeg and frees the GIL, but can't read past damage.
DECODING = """
import concurrent.futures, os, pathlib, soundfile, sys
with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    for path in pathlib.Path(sys.argv[1]).iterdir():
        pool.submit(lambda p: sum(map(len, soundfile.blocks(p, 1 << 19, dtype="int16"))), path)
"""


class Row(NamedTuple):
    system: str
    input: str
    audio_seconds: int
    command: list


def compare(rows: list[Row], rounds: int) -> None:
    """Against the first row. They take turns, so that a slow spell of the machine meets all."""
    timings = []
    for number in range(rounds):
        timings.append([timed(*row.command) for row in rows])
        say(f"Round {number + 1}: {', '.join(f'{took.seconds:.2f}' for took in timings[-1])} s")
    seconds = np.array([[took.seconds for took in each] for each in timings])
    rates = np.array([row.audio_seconds for row in rows]) / seconds
    print("| System | Input | Seconds | Times real time | Times plain | Its range | Peak MB |")
    print("|---" * 7 + "|")
    for at, row in enumerate(rows):
        ratios, megabytes = rates[:, at] / rates[:, 0], max(t[at].megabytes for t in timings)
        print(
            f"| {Path(row.system).name} | {row.input} | {np.median(seconds[:, at]):.1f} "
            f"| {np.median(rates[:, at]):,.0f} | {np.median(ratios):.1f} "
            f"| {min(ratios):.1f} to {max(ratios):.1f} | {megabytes:,.0f} |"
        )


def made(folder: Path, name: str, count: int, write: Callable[[Path, int], object]) -> Path:
    (folder / name).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        if not (path := folder / name / f"{number:05d}.{name.split('-')[0]}").exists():
            write(path, number)
    return folder / name


def detection(args: Namespace) -> None:
    clips, out = sorted((args.scenes / "train").absolute().iterdir()), args.output

    def joined(count: int, rate: int = 44100) -> Callable[[Path, int], None]:
        def write(path: Path, _: int) -> None:
            kind = "MP3" if path.suffix == ".mp3" else "RF64"
            with soundfile.SoundFile(path, "w", rate, 1, format=kind) as file:
                for number in range(count):
                    file.write(resample(*read_audio(clips[number % len(clips)]), rate))

        return write

    def converted(rate: int, channels: int, seconds: int) -> Callable[[Path, int], None]:
        def write(path: Path, number: int) -> None:
            audio = resample(*read_audio(clips[number % len(clips)]), rate)[: seconds * rate]
            soundfile.write(path, np.tile(audio[:, None], channels), rate)

        return write

    def copies(name: str, distinct: int, count: int, write: Callable[[Path, int], object]) -> Path:
        real = sorted(made(out, f"{name}-source", distinct, write).absolute().iterdir())
        return made(
            out, f"{name}-{count}", count, lambda path, n: path.symlink_to(real[n % distinct])
        )

    inputs = {
        "one": ("one 10 s WAV file", 10, lambda: clips[0]),
        "scenes": (f"{len(clips):,} scenes", 10 * len(clips), lambda: clips[0].parent),
        "hour": ("one file of 1 h", 3600, lambda: made(out, "wav-hour", 1, joined(360))),
        "hour48": ("1 h at 48 kHz", 3600, lambda: made(out, "wav-48", 1, joined(360, 48000))),
        "hour-mp3": ("one MP3 of 1 h", 3600, lambda: made(out, "mp3-hour", 1, joined(360))),
        "day": ("one file of 15 h", 54000, lambda: made(out, "wav-day", 1, joined(5400))),
        "flac": (
            "1,000 FLAC files",
            10000,
            lambda: copies("flac", 50, 1000, converted(44100, 1, 10)),
        ),
        "mp3": ("1,000 MP3 files", 10000, lambda: copies("mp3", 50, 1000, converted(44100, 1, 10))),
        "stereo": (
            "1,000 48 kHz stereo files",
            10000,
            lambda: copies("wav-stereo", 50, 1000, converted(48000, 2, 10)),
        ),
        "100": (
            "100 files of 1 s",
            100,
            lambda: copies("wav-short", 50, 100, converted(44100, 1, 1)),
        ),
        "50000": (
            "50,000 files of 1 s",
            50000,
            lambda: copies("wav-short", 50, 50000, converted(44100, 1, 1)),
        ),
    }
    events = emptied(out / "timed") / "events.tsv"
    scenes, all_seconds = clips[0].parent, 10 * len(clips)
    rows = [Row("Plain stack", inputs["scenes"][0], all_seconds, [args.plain, "detect", scenes])]
    for number, model in enumerate(args.models):
        for name, seconds, make in map(
            inputs.__getitem__, args.other_inputs if number else args.inputs
        ):
            command = [*MILSED, "detect", model, make(), "-o", events, "--overwrite"]
            rows.append(Row(model, name, seconds, command))
        if not number:
            rows.append(
                Row(model, "the scenes, in Python", all_seconds, ["-c", IN_PYTHON, model, scenes])
            )
    for backbone in args.backbones:
        name, seconds, make = inputs["hour"]
        rows.append(Row(backbone, name, seconds, ["-c", EMBEDDING, backbone, *make().iterdir()]))
    for key in sorted({"flac", "mp3", "hour-mp3"} & {*args.inputs}):
        name, seconds, make = inputs[key]
        rows.append(Row("Decoding alone", name, seconds, ["-c", DECODING, make()]))
    compare(rows, args.rounds)
    for model in map(milsed.load, args.models):
        if isinstance(model, milsed.Model):
            stages(model, clips[:50])


def stages(model: milsed.Model, clips: list[Path]) -> None:
    """Milliseconds of one core for a clip, stage by stage."""

    def each(name: str, work: Callable, items: list) -> list:
        results, began = list(map(work, items)), time.perf_counter()
        for item in items:  # keeping these results too would time the faults of new pages
            work(item)
        print(f"{name} {1000 * (time.perf_counter() - began) / len(items):.2f}", end="; ")
        return results

    framing, runtime = model.framing, Runtime(model.folder / NETWORK_FILE)
    print(f"\n{model.recipe.name}, ms of one core a clip: ", end="")
    model.detect(clips)  # leaves the allocator as warm as it is in a real search
    with threadpool_limits(1):
        audio = each("reading", read_audio, clips)
        inputs = each(
            "features", lambda clip: framing.network_input(framing.extractor(*clip)), audio
        )
        each("network", lambda batch: runtime.run(["scores", "tags"], batch), inputs)
        scores = [model.score_waveform(*clip) for clip in audio]
        each("events", lambda one: model.decoder().push(one, is_last=True), scores)
    print()


def training(args: Namespace) -> None:
    plain = float(timed(args.plain, "train", args.scenes / "train").printed[0])
    data = args.scenes / "train", "--labels", args.scenes / "train_tags.csv", "--overwrite"
    cuts = ["copies.clips=0", "training.epochs=1", "training.steps=16", "training.validation=0"]
    options = ["--recipe", "crnn-b", *(f"--set={cut}" for cut in cuts)]
    took = timed(*MILSED, "train", *data, *options, "-o", args.output / "crnn-b")
    rate = load_model(args.output / "crnn-b").history["windows_per_second"].item()
    print(f"Plain stack: {plain} clips/s, so a plain epoch is {512 * 32 / plain:.0f} s")
    print(f"crnn-b: {rate} clips/s, {rate / plain:.2f} times that; {took.megabytes:.0f} MB")


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("job", choices=["detect", "train"])
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--models", nargs="+", default=["model"], help="the first gets --inputs")
    parser.add_argument(
        "--inputs",
        nargs="+",
        default=[
            "one",
            "scenes",
            "hour",
            "day",
            "flac",
            "mp3",
            "hour-mp3",
            "stereo",
            "100",
            "50000",
        ],
    )
    parser.add_argument("--other-inputs", nargs="+", default=["hour", "hour48"])
    parser.add_argument("--rounds", type=int, default=3, help="figures are their medians (3)")
    parser.add_argument("--backbones", nargs="+", default=[], help="pretrained models, as peers")
    parser.add_argument(
        "--plain", default=Path(__file__).with_name("plain_stack.py"), help="the yardstick"
    )
    parser.add_argument("-o", "--output", type=Path, default="runs/speed", metavar="DIR")
    args = parser.parse_args()
    (detection if args.job == "detect" else training)(args)


if __name__ == "__main__":
    run_script(main)
