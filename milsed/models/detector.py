"""What a single model and an ensemble both do."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from milsed.audio import Source, Waveform, name_audio
from milsed.audio.clock import Clock, ClockSource, Zone
from milsed.audio.limits import UnlessMono
from milsed.audio.mixing import array_to_mono
from milsed.core.errors import AudioError, MilsedError
from milsed.core.progress import progress_bar, say, some
from milsed.core.scores import Scores
from milsed.core.storage import PathLike, digest
from milsed.detection.announcing import Announcer
from milsed.detection.archive import detect_to_files
from milsed.detection.engine import (
    Part,
    Scorer,
    Searched,
    decode,
    join,
    score_sources,
)
from milsed.detection.events import EventDecoder
from milsed.detection.live import LiveDetector
from milsed.detection.notices import Notices
from milsed.detection.results import Detections
from milsed.detection.windows import Windowing
from milsed.labels.writing import FileResult
from milsed.models.folder import Manifest, model_files
from milsed.recipes.schema import BackboneFeatures, LogMel, Mfcc, Recipe, TagRule, TrainedEmbedding

Audio = PathLike | Iterable[PathLike] | Mapping[str, Source] | np.ndarray
SharedFeatures = dict[str, list[np.ndarray]]  # one batch's, by their identity


class Detector(ABC):
    """Finds sounds in audio. Get one from `milsed.load`, `milsed.train` or `milsed.ensemble`.

    Attributes
    ----------
    classes : list of str
    thresholds : (classes,)
        On the scores, even if `milsed.calibrate` has made the confidences probabilities.
    resolution
        Seconds per score frame.
    """

    resolution: float
    windowing: Windowing

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.classes, self.decision = manifest.classes, manifest.decision
        self.thresholds = np.array([manifest.thresholds[label] for label in self.classes])
        self._curves = {label: np.transpose(c) for label, c in manifest.probabilities.items()}
        self._gives_scores = False

    def score_waveform(self, waveform: np.ndarray, rate: int) -> Scores:
        """Score mono audio of at most one window."""
        return self.score_batch([Waveform(waveform, rate)])[0]

    def score_batch(self, sounds: Sequence[Waveform]) -> list[Scores]:
        """The same for each of several, which is quicker if they are short."""
        return self.score_sharing(sounds, {})

    @abstractmethod
    def score_sharing(self, sounds: Sequence[Waveform], shared: SharedFeatures) -> list[Scores]:
        """The same, with features that an ensemble's members need compute only once."""

    def channel(self, given: int | None) -> int | None:
        """The channel to search: the one given, or else the one trained on. None is their mix."""
        trained_on = self.manifest.channel
        return UnlessMono(trained_on) if given is None and trained_on else given or None

    @property
    def highest(self) -> float:
        """The top of the band that it hears, in Hz."""
        assert self.manifest.recipe is not None
        return _highest(self.manifest.recipe)

    @property
    def feature_rate(self) -> int | None:
        """The sample rate of its log-mel features, if it is one model with those."""
        features = self.manifest.recipe and self.manifest.recipe.features
        return features.rate if isinstance(features, LogMel) else None

    def deciding(
        self, *, thresholds: float | Mapping[str, float] | None = None, tags: TagRule | None = None
    ) -> Self:
        """The same model with other thresholds, for all classes or some, or another tag rule."""
        if not isinstance(thresholds, Mapping):
            thresholds = {} if thresholds is None else dict.fromkeys(self.classes, thresholds)
        changed = copy.copy(self)
        changed.thresholds = self.thresholds.copy()
        for label, threshold in thresholds.items():
            if label not in self.classes:
                raise MilsedError(
                    f"the model has no class {label!r}: only {some(self.classes, 20)}"
                )
            if not 0 < threshold <= 1:
                raise MilsedError(f"a threshold is above 0 and at most 1, which {threshold} is not")
            changed.thresholds[self.classes.index(label)] = threshold
        if thresholds and self._curves:
            label, threshold = next(iter(thresholds.items()))
            say(
                f"Thresholds are on the score, and confidences are probabilities: for {label}, "
                f"{threshold:g} is a probability of {self.confidence(label, threshold):g}"
            )
        if tags not in (None, "strong", "model"):
            raise MilsedError(f"tags come from 'strong' or 'model', not {tags!r}")
        update: dict[str, Any] = {"tags": tags} if tags else {}
        if thresholds.keys() == set(self.classes):  # then no event is to score less
            update["follow"] = 0.0
        changed.decision = self.decision.model_copy(update=update)
        return changed

    def candidates(self) -> Self:
        """The same model, giving all that any threshold could let through, with exact scores.

        The edges of its events stay put when its thresholds are raised.
        """
        floor = self.decision.edge_threshold or float(self.thresholds.max())
        changed = copy.copy(self)
        changed.thresholds, changed._gives_scores = np.full(len(self.classes), floor), True
        changed.decision = self.decision.model_copy(update={"edge_threshold": floor})
        return changed

    def confidence(self, label: str, score: float) -> float:
        """That of an event with this peak: a probability if calibrated, and else the score."""
        if self._gives_scores:
            return score
        return round(float(np.interp(score, *self._curves[label])) if self._curves else score, 3)

    def detect(
        self, audio: Audio, *, rate: int | None = None, channel: int | None = None
    ) -> Detections:
        """Find events and tags.

        Parameters
        ----------
        audio
            A file, a folder or several of them; or an array shaped (samples,) or
            (samples, channels), with its `rate` in Hz.
        channel
            The one to use, counted from 1, or 0 for the mix of all. The default is as in training.

        Raises
        ------
        AudioError
            If no recording can be read. If only some can't, or only parts, the result lists them.
        """
        channel = self.channel(channel)
        sources = _sources(audio, rate, channel)
        found, notices = self._gathered(self.score_batch, sources, channel, partial(decode, self))
        notices.finish()
        results = [self.placed(each.result, each.rate, channel) for each in found.values()]
        return Detections(self, sources, channel, results, notices.failures)

    def scores(
        self, audio: Audio, *, rate: int | None = None, channel: int | None = None
    ) -> dict[str, Scores]:
        """Each recording's frame scores, by name. The arguments are those of `detect`."""
        return self._joined(self.score_batch, audio, rate, channel)

    def detect_with_scores(
        self, audio: Audio, *, rate: int | None = None, channel: int | None = None
    ) -> tuple[Detections, dict[str, Scores]]:
        """What `detect` and `scores` give, for the cost of one."""
        channel = self.channel(channel)
        sources = _sources(audio, rate, channel)
        found, notices = self._gathered(self.score_batch, sources, channel, join)
        notices.finish()
        results = [
            self.placed(decode(self, name, [Part(each.result, True)]), each.rate, channel)
            for name, each in found.items()
        ]
        scores = {name: each.result for name, each in found.items()}
        return Detections(self, sources, channel, results, notices.failures), scores

    def _joined(
        self, scorer: Scorer, audio: Audio, rate: int | None, channel: int | None
    ) -> dict[str, Scores]:
        channel = self.channel(channel)
        found, _ = self._gathered(scorer, _sources(audio, rate, channel), channel, join)
        return {name: each.result for name, each in found.items()}

    def _gathered[Result](
        self,
        scorer: Scorer,
        sources: Mapping[str, Source],
        channel: int | None,
        gather: Callable[[str, Iterable[Part]], Result],
    ) -> tuple[dict[str, Searched[Result]], Notices]:
        """What came of each recording that can be read, and what was wrong with any."""
        found, errors, notices = {}, {}, Notices(self)
        with progress_bar("Detecting", len(sources), "file") as bar:
            for name, outcome in score_sources(scorer, self.windowing, sources, channel, gather):
                if isinstance(outcome, AudioError):
                    errors[name] = outcome
                else:
                    found[name] = outcome
                bar.update()
        if errors and not found:
            raise AudioError(some(list(map(str, errors.values())), 3))
        for name, source in sources.items():
            notices.add(name, source, found.get(name) or errors[name])
        return found, notices

    def detect_to(
        self,
        audio: PathLike | Iterable[PathLike],
        output: PathLike,
        *,
        format: str | None = None,
        tags: PathLike | None = None,
        scores: PathLike | None = None,
        channel: int | None = None,
        scheduler: str | None = None,
        timezone: Zone | None = None,
        recorder_timezone: Zone | None = None,
        clock_from: ClockSource | None = None,
        overwrite: bool = False,
    ) -> dict[str, str]:
        """Search an archive into files, as ``milsed detect`` does; if stopped, call it again.

        An output that exists needs `overwrite`, unless the unfinished search wrote it.
        With a zone, as in `milsed.summarise`, the events gain the column ``clock_time``.

        Returns
        -------
        dict
            For each recording that could not be read, or not all of it, a line that says why.
        """
        options: dict[str, Any] = {"format": format, "tags": tags, "scores": scores}
        options |= {
            "channel": self.channel(channel),
            "scheduler": scheduler,
            "overwrite": overwrite,
            "clock": Clock(timezone, recorder_timezone, clock_from),
        }
        return detect_to_files(self, name_audio(audio), output, **options)

    def live(self, rate: int, *, channel: int | None = None, hop: float = 2.0) -> LiveDetector:
        """A detector for audio that arrives in blocks. A shorter `hop` costs more work."""
        return LiveDetector(self, rate, self.channel(channel), hop)

    def announcer(self, rate: int, *, channel: int | None = None, hop: float = 0.25) -> Announcer:
        """As `live`, but it also tells of each event when it starts."""
        return Announcer(self, rate, self.channel(channel), hop)

    def decoder(self) -> EventDecoder:
        return EventDecoder(
            self.decision, self.thresholds, self.resolution, self.confidence, self.manifest.vouched
        )

    def placed(self, result: FileResult, rate: int, channel: int | None) -> FileResult:
        """The result, with the channel and the band in which it was found."""
        return result._replace(channel=channel or 1, highest=min(self.highest, rate / 2))

    def files(self) -> list[Path]:
        """The model's own files."""
        return [self.folder / name for name in model_files(self.folder)]

    def identity(self) -> str:
        """Changes with anything that could change what is detected."""
        stored = self.manifest.model_dump_json(exclude={"provenance"})
        return digest(stored, repr((self.decision, self._gives_scores)), self.thresholds.tobytes())


def _highest(recipe: Recipe) -> float:
    features = recipe.features
    if isinstance(features, TrainedEmbedding):
        return _highest(features.recipe)
    if isinstance(features, BackboneFeatures):
        assert recipe.backbone.rate is not None
        return recipe.backbone.rate / 2
    return features.highest if isinstance(features, LogMel | Mfcc) else features.rate / 2


def _sources(audio: Audio, rate: int | None, channel: int | None) -> Mapping[str, Source]:
    if isinstance(audio, Mapping):
        return audio
    if not isinstance(audio, np.ndarray):
        return name_audio(audio)
    if rate is None:
        raise MilsedError("an array needs its sample rate: pass rate=")
    if not audio.size:
        raise AudioError("the array holds no samples")
    return {"audio": Waveform(array_to_mono(audio, rate, channel), rate)}
