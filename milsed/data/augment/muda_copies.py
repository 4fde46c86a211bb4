"""The CRNN paper's pitch shifts and compression. This is the only module that uses muda."""

import importlib.util
import os
import shutil
import subprocess
import warnings
from collections.abc import Iterable, Iterator
from types import ModuleType, SimpleNamespace

import numpy as np
import soundfile

from milsed.core.errors import AudioError, MilsedError

PROGRAMS = {"pitch": ("rubberband", "rubberband-cli"), "drc": ("sox", "sox")}  # and their packages
HEADROOM = 0.5  # both programs get 16-bit files, and a shifted peak can overshoot


def require(kinds: Iterable[str]) -> None:
    """Say at once what to install, if anything is missing for these kinds of copy."""
    needed = [PROGRAMS[kind] for kind in sorted(set(kinds))]
    steps = []
    if packages := [package for program, package in needed if not shutil.which(program)]:
        steps.append(f"apt-get install {' '.join(packages)}")
    if needed and not importlib.util.find_spec("muda"):
        steps.append('pip install ".[muda]"')
        steps.append("pip install --no-deps --no-build-isolation muda")
    if steps:
        raise MilsedError(
            f"this recipe augments with muda, which needs: {'; '.join(steps)}. "
            "To train without those copies, add --set copies.clips=0"
        )


def deform(waveform: np.ndarray, rate: int, kind: str, values: list) -> Iterator[np.ndarray]:
    deformers = _import_muda().deformers
    peak = np.abs(waveform).max()
    # A compressor's effect depends on the level, so that is only ever lowered, to avoid clipping.
    gain = HEADROOM / (peak or 1) if kind == "pitch" else 1 / max(peak, 1)
    if kind == "pitch":
        deformer, setting = deformers.PitchShift, "n_semitones"
    else:
        deformer, setting = deformers.DynamicRangeCompression, "preset"
    try:
        for value in values:
            # Only the audio is deformed. `transform` would first estimate the tuning, for the sake
            # of chord labels, in code that crashes if two processes compiled it at once
            # (numba issue 10128), as the workers of a new install do.
            box = SimpleNamespace(_audio={"y": waveform * gain, "sr": rate})
            deformer.audio(box, {setting: value})
            yield (box._audio["y"] / gain).astype(np.float32)
    except (subprocess.CalledProcessError, soundfile.LibsndfileError) as error:
        raise AudioError(f"{PROGRAMS[kind][0]} failed: {error}") from None


def _import_muda() -> ModuleType:
    # The same dither each time, so that a seed repeats, and no warning for each clipped sample.
    os.environ.setdefault("SOX_OPTS", "-R -V1")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "pkg_resources is deprecated")
        return importlib.import_module("muda")
