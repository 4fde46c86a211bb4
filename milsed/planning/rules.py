"""From a survey of the data to a recipe's open settings.

Durations follow the sounds' own, so a set that is played faster gets the same plan in samples.
docs/default-recipe.md gives the reason for each rule.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from milsed.core.errors import MilsedError
from milsed.core.progress import some
from milsed.data import Dataset
from milsed.features.spectral import fast_length
from milsed.planning.bands import knee_for, mel_for
from milsed.planning.survey import Survey, survey
from milsed.recipes import Recipe, load_recipe, schema

HOPS_PER_SOUND = (12, 48)  # at least and at most
ENOUGH_FRAMES = 400_000  # within those bounds, the hop keeps the data to this many
LONGEST_BAG_FRAMES = 120_000  # one bag is one batch
FINEST_HOP, COARSEST_HOP = 16, 640  # samples; or a 50th of a second, if that is more
HOPS_PER_STRETCH = (40, 150)  # of the coarsest; fewer are a call, and more coarsen the hop
CODEC_RATE, CODEC_HERTZ = 48_000, 15_000  # at ordinary rates, lossy formats stop near here
FEW_CLIPS = 15
SORTED_SHARE = 0.85  # of clips with just one tag; DCASE 2017 has 0.91
WINDOW_FRAMES = 512
LOOK_AHEAD = 1.0  # seconds, for live audio
FITTED = [
    f"decision.{key}" for key in ("threshold", "edge_threshold", "gap", "gaps", "dip", "follow")
]

# Long sounds that come once to a tag are broad kinds, such as rain or a dog, and overlap. They
# bear strong changes, and need wider last layers. The preset's own values are for calls.
FOR_STRETCHES: dict[str, Any] = {
    "encoder.hidden": 128,
    "encoder.dilations": (1, 2, 4, 8),
    "encoder.dropout": 0.2,
    "remix.band_shift": 7,
    "remix.band_stretch": 0.18,
    "remix.equaliser": 9,
    "remix.time_stretch": 0.35,
    "remix.contrast": 0.4,
    "remix.pastes": 4,
    "remix.paste_levels": (-6, 20),
    "remix.overlay": 0,
    "remix.around_events": 0,
    "remix.tag_weight": 0.3,
    "training.batch": 16,
    "training.learning_rate": 8e-3,
    "decision.threshold": 0.8,
    "decision.edge_threshold": 0.2,
    "decision.dip": 0,
}
# Mixing teaches nothing where there is no other class, and the network grows sure of itself.
FOR_ONE_CLASS: dict[str, Any] = {
    "remix.mix": 0.2,
    "remix.pastes": 0,
    "remix.overlay": 0.1,
    "remix.tag_weight": 0.5,
    "decision.threshold": 0.9,
}


@dataclass(frozen=True)
class Plan:
    """A recipe in which only what is fitted after training is still open, and why it is so."""

    recipe: Recipe
    lines: list[str]


class _Choices:
    """Takes a value for each setting that is open, and otherwise answers with the recipe's."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.values = recipe, dict[str, Any]()

    def __call__(self, key: str, value: Any) -> Any:
        if key in self.recipe.planned:
            self.values[key] = value
        return self.values.get(key, self.given(key, value))

    def given(self, key: str, otherwise: Any) -> Any:
        if key in self.recipe.planned:
            return otherwise
        section, _, name = key.rpartition(".")
        return getattr(getattr(self.recipe, section) if section else self.recipe, name, otherwise)


def make_plan(dataset: Dataset, recipe: Recipe, channel: int | None = None) -> Plan:
    """A recipe with nothing open, as the papers' are, comes back as it is."""
    is_open = "auto" in (recipe.training.steps, getattr(recipe.encoder, "width", 1))
    if not (is_open or set(recipe.planned) - set(FITTED)):
        return Plan(recipe, [])
    found, choose = survey(dataset, channel, recipe.training.longest), _Choices(recipe)
    stretch = _stretch(found, dataset)
    are_stretches, found = stretch is not None, replace(found, length=stretch or found.length)
    hop = _features(found, are_stretches, choose)
    if are_stretches:
        for key, value in FOR_STRETCHES.items():
            choose(key, value)
        choose("decision.median", round(12 * hop, 6))
    else:
        for key, value in FOR_ONE_CLASS.items() if len(dataset.classes) == 1 else ():
            choose(key, value)
        if found.is_boxed:  # the edges of the model's own labels are blurred, and a user's are not
            choose("decision.edge_threshold", 0.5)
            choose("decision.dip", 0.2)
        # The more clips a class has, the more its scores can be trusted over the audio's rise.
        clips = np.median(dataset.tags.sum(axis=0))
        choose("labelling.rise_power", round(0.3 * min(1, math.sqrt(FEW_CLIPS / clips)), 2))
    _context(found, hop, choose)
    if len(dataset.classes) > 1 and not (are_stretches or found.is_boxed):
        # Tags teach a class by its clearest calls, so the rest of a run scores low.
        choose("labelling.peak", 0.2)
        choose(
            "decision.follow", round(choose.recipe.fitting.follow_windows * WINDOW_FRAMES * hop, 2)
        )
    _runs(found, are_stretches, choose)
    if dataset.never_absent.all() and recipe.remix:  # tags alone can teach nothing
        choose("remix.label_epochs", (0, *recipe.remix.label_epochs[1:]))
    settings = choose.values | _size(found.seconds / hop, len(dataset.classes), recipe)
    settings["planned"] = [key for key in recipe.planned if key in FITTED]
    if not found.is_boxed or choose.given("decision.runs", "many") == "one":
        settings["planned"] = [key for key in settings["planned"] if key != "decision.gap"]
    try:
        planned = load_recipe(recipe, settings)
    except MilsedError as error:
        raise MilsedError(f"{error}, for recordings at {found.rate} Hz") from None
    return Plan(planned, _described(found, planned, dataset, hop))


def _stretch(found: Survey, dataset: Dataset) -> float | None:
    """Their typical length, if the sounds are long stretches and not calls."""
    is_long = found.stretches >= HOPS_PER_STRETCH[0] * _coarsest_hop(found.rate)
    if not is_long.any():
        return None
    if found.is_boxed:
        return found.length if is_long.mean() > 0.5 else None
    # Clips sorted by kind have no background, so a steady sound can't be seen to be long.
    is_sorted = len(dataset.classes) > 2 and np.mean(dataset.tags.sum(axis=1) == 1) >= SORTED_SHARE
    come_once = np.mean(is_long & (found.stretches_per_tag <= 2)) > 0.4
    if come_once or (is_sorted and is_long.mean() > 0.2):
        return float(np.median(found.stretches[is_long]))
    return None


def _coarsest_hop(rate: int) -> float:
    return max(COARSEST_HOP, rate // 50) / rate


def _features(found: Survey, are_stretches: bool, choose: _Choices) -> float:
    """Choose the rate, band and frames, and return the hop in seconds."""
    if not isinstance(choose.recipe.features, schema.LogMel):
        return _coarsest_hop(found.rate)
    highest = min(0.47 * found.rate, 1.25 * found.highest)
    if found.rate <= CODEC_RATE:  # or the network would learn which codec made a clip
        highest = min(highest, max(CODEC_HERTZ, 1.25 * found.strongest))
    highest = choose.given("features.highest", highest)
    rate = found.rate
    while rate % 2 == 0 and rate / 2 >= max(2.2 * highest, 1000):
        rate //= 2
    rate = choose("features.rate", max(rate, math.ceil(2 * highest)))
    highest = choose.given("features.highest", min(highest, 0.47 * rate))

    finest, coarsest = (found.length / hops for hops in HOPS_PER_SOUND[::-1])
    seconds = min(max(found.seconds / ENOUGH_FRAMES, finest), coarsest)
    seconds = min(seconds, max(_coarsest_hop(rate), found.length / HOPS_PER_STRETCH[1]))
    seconds = max(seconds, found.longest_bag / LONGEST_BAG_FRAMES)
    room = min(choose.given(f"features.{name}", math.inf) for name in ("frame", "n_fft"))
    hop = choose("features.hop", min(room, max(FINEST_HOP, 2 * round(seconds * rate / 2))))
    # A stretch spans so many frames that they need hardly overlap, which shortens the transform.
    frame = fast_length(1.125 * hop) if are_stretches else round(1.6 * hop)
    frame = choose("features.frame", min(room, max(frame, min(4 * hop, 512))))

    mel = mel_for(rate, frame, hop, highest=highest)
    choose("features.n_fft", mel.n_fft)
    band = [choose(f"features.{name}", getattr(mel, name)) for name in ("lowest", "highest")]
    if band[0] < band[1]:
        bands = choose("features.bands", mel.bands)
        choose("features.knee", knee_for(band[0], band[1], bands, rate / frame))
    return float(hop / rate)


def _context(found: Survey, hop: float, choose: _Choices) -> None:
    window = choose("window", round(WINDOW_FRAMES * hop, 9) if WINDOW_FRAMES * hop < 600 else 600)
    choose("labelling.point", round(found.length, 6))
    block = choose.given("encoder.floor_block", 16)
    blocks = choose("encoder.floor_blocks", max(2, int(window / hop / block + 1e-3)))
    choose("encoder.floor_ahead", max(1, min(blocks // 4, int(LOOK_AHEAD / (block * hop)) - 1)))


def _runs(found: Survey, are_stretches: bool, choose: _Choices) -> None:
    is_joined = are_stretches and not found.is_boxed  # boxes already say what one event is
    if choose("decision.runs", "one" if is_joined else "many") == "many":
        choose("decision.gap", 0)
    else:
        gap = 0.35 * found.length if are_stretches else max(3 * found.pause, 2 * found.length)
        choose("decision.gap", float(f"{gap:.2g}"))


def _size(frames: float, classes: int, recipe: Recipe) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if recipe.training.steps == "auto":
        steps = max(300, 1.9 * math.sqrt(frames) * min(classes, 50) ** 0.3)
        settings["training.steps"] = math.ceil(steps / recipe.training.epochs)
    if getattr(recipe.encoder, "width", 1) == "auto":
        settings["encoder.width"] = math.floor(4 * min(2, max(1, (frames / 1e6) ** 0.25))) / 4
    return settings


def _described(found: Survey, recipe: Recipe, dataset: Dataset, hop: float) -> list[str]:
    source = "the boxes" if found.is_boxed else "what rises above the background"
    lines = [f"A typical sound lasts {_time(found.length)}, going by {source}."]
    if isinstance(mel := recipe.features, schema.LogMel):
        lines.append(
            f"Listen from {_hertz(mel.lowest)} to {_hertz(mel.highest)} in {mel.bands} bands, "
            f"at a rate of {_hertz(mel.rate)}, every {_time(hop)}."
        )
        if found.highest_rate > found.rate:
            lines.append(f"Some recordings are at {_hertz(found.highest_rate)}, and hold more.")
    if isinstance(encoder := recipe.encoder, schema.Strided):
        context = sum(encoder.dilations) * encoder.stride * hop
        lines.append(
            f"Score every {_time(encoder.stride * hop)}, with {_time(context)} of context to "
            f"either side. What lasts {_time(encoder.floor_block * encoder.floor_blocks * hop)} is "
            "background."
        )
    if recipe.decision.gap:
        lines.append(
            f"Calls within {_time(recipe.decision.gap)} of each other are one event; "
            "--runs many keeps them apart."
        )
    else:
        lines.append("Each call is an event; --runs one joins a run of calls.")
    if recipe.remix and (blind := np.compress(dataset.never_absent, dataset.classes).tolist()):
        lines.append(
            f"Every clip is tagged {some(blind)}, so whatever stands out is taken for that. "
            "Clips without it would show what it is not."
        )
    assert isinstance(recipe.training.steps, int)
    lines.append(f"Train for {recipe.training.steps * recipe.training.epochs:,} steps.")
    return lines


def _time(seconds: float) -> str:
    return f"{float(f'{seconds:.2g}'):g} s" if seconds >= 0.1 else f"{1000 * seconds:.2g} ms"


def _hertz(hertz: float) -> str:
    return f"{hertz / 1000:.3g} kHz" if hertz >= 1000 else f"{hertz:.0f} Hz"
