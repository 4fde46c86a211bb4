"""A model's rate, window and output: as given, as it states them, or as they are known to be.

Nothing is guessed. A wrong rate would give embeddings that look sound and mean little.
"""

import json
import math
import re
from pathlib import Path
from typing import NamedTuple

from milsed.audio.limits import MAX_RATE, MIN_RATE
from milsed.backbones import yamnet
from milsed.backbones.network import Network
from milsed.core.errors import MilsedError
from milsed.core.progress import say, some

RATE_KEYS, WINDOW_KEYS = ("sample_rate", "sampling_rate"), ("window_seconds",)
LONGEST_WINDOW = 600.0
EMBEDDING_NAME = re.compile(r"(audio_)?embed(s|dings?)?(:0)?|last_hidden_state", re.IGNORECASE)
SCORES_NAME = re.compile(r"logit|score|prob|class|label|predict", re.IGNORECASE)


class Known(NamedTuple):
    """A published model, which is recognised by its input's length and its count of classes."""

    classes: int
    rate: int
    samples: int
    size: int
    takes_any_length: bool = False


BIRDNET_2_4 = Known(classes=6522, rate=48000, samples=144000, size=1024)
PERCH_2 = Known(classes=14795, rate=32000, samples=160000, size=1536)
YAMNET = Known(521, yamnet.RATE, yamnet.SAMPLES, size=1024, takes_any_length=True)


def recognise(network: Network, samples: int | None) -> Known | None:
    widths = {port.shape[-1] for port in network.outputs if port.shape}
    for known in (BIRDNET_2_4, PERCH_2, YAMNET):
        if known.classes in widths and (known.takes_any_length or samples in (None, known.samples)):
            return known
    return None


def stated_rate(network: Network, config: Path | None, known: Known | None) -> float | None:
    rate = _number(network.metadata, RATE_KEYS) or (known and known.rate)
    if rate or config is None:
        return rate or None
    try:
        return _number(dict(json.loads(config.read_bytes())), RATE_KEYS)
    except ValueError, TypeError:
        return None


def stated_window(network: Network, known: Known | None, rate: float | None) -> float | None:
    usual = known.samples / (rate or known.rate) if known else None
    return _number(network.metadata, WINDOW_KEYS) or usual


def stated_output(network: Network, known: Known | None, name: str) -> str | None:
    outputs = network.outputs
    if len(named := [port.name for port in outputs if EMBEDDING_NAME.fullmatch(port.name)]) == 1:
        return named[0]
    if known is not None:
        fitting = [p.name for p in outputs if p.shape[-1:] == (known.size,) and len(p.shape) <= 2]
        return fitting[0] if fitting else network.classified
    if len(outputs) > 1:
        return None
    if SCORES_NAME.search(outputs[0].name) and network.classified:
        say(
            f"{name} gives only {outputs[0].name}. If those are class scores, what they are made "
            f"from will serve better: --set backbone.output={network.classified}"
        )
    return outputs[0].name


def checked_output(network: Network, output: str, name: str) -> str:
    """A tensor's name, from that or from an output's number, counted from 0."""
    names = [port.name for port in network.outputs]
    if output not in network.tensors and output.isdecimal() and int(output) < len(names):
        output = names[int(output)]
    if output not in network.tensors:
        raise MilsedError(f"{name} has no {output!r}; give {output_choices(network)}")
    return output


def output_choices(network: Network) -> str:
    return f"--set backbone.output=NAME (one of {some([p.name for p in network.outputs], 8)})"


def check_ranges(rate: float | None, window: float | None) -> None:
    if rate is not None and not (MIN_RATE <= rate <= MAX_RATE and rate == int(rate)):
        raise MilsedError(f"backbone.rate must be a whole number from {MIN_RATE} to {MAX_RATE} Hz")
    if window is not None and not 1 / (rate or MAX_RATE) <= window <= LONGEST_WINDOW:
        raise MilsedError(f"backbone.window must be from one sample to {LONGEST_WINDOW:g} seconds")


def _number(values: dict, keys: tuple[str, ...]) -> float | None:
    for key in keys:
        try:
            if 0 < (number := float(values[key])) < math.inf:
                return number
        except KeyError, TypeError, ValueError:
            continue
    return None
