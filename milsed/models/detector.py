"""What a single model and an ensemble both do."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from milsed.audio import name_audio
from milsed.audio.reading import array_to_mono
from milsed.detection.archive import detect_to_files
from milsed.detection.engine import Part, Result, Scorer, Source, Waveform, decode, score_sources
from milsed.detection.events import EventDecoder
from milsed.detection.live import LiveDetector
from milsed.detection.results import Detections
from milsed.detection.scores import Scores
from milsed.detection.windows import Windowing
from milsed.errors import AudioError, MilsedError
from milsed.models.folder import Manifest
from milsed.progress import progress_bar, say, some
from milsed.recipes.schema import TagRule
from milsed.storage import PathLike, digest

Audio = PathLike | Iterable[PathLike] | Mapping[str, Source] | np.ndarray
Known = dict[str, np.ndarray]


class Detector(ABC):
    """Finds sounds in audio. Get one from `milsed.load`, `milsed.train` or `milsed.ensemble`.

    Attributes
    ----------
    classes : list of str
    thresholds : (classes,)
    resolution
        Seconds per score frame.
    """

    resolution: float
    windowing: Windowing

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.classes, self.decision = manifest.classes, manifest.decision
        self.thresholds = np.array([manifest.thresholds[label] for label in self.classes])

    @abstractmethod
    def score_waveform(self, waveform: np.ndarray, rate: int, known: Known | None = None) -> Scores:
        """Score mono audio of at most one window.

        `known` holds this window's features by their identity, for ensembles to share.
        """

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
        if tags not in (None, "strong", "model"):
            raise MilsedError(f"tags come from 'strong' or 'model', not {tags!r}")
        changed.decision = self.decision.model_copy(update={"tags": tags} if tags else {})
        return changed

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
            The one to use, counted from 1. The default is the mean of all.

        Raises
        ------
        AudioError
            If no recording can be read. If only some can't, the result lists them.
        """
        sources = _sources(audio, rate, channel)
        results, failures = self._gathered(
            self.score_waveform, sources, channel, partial(decode, self)
        )
        return Detections(self, sources, channel, list(results.values()), failures)

    def scores(
        self, audio: Audio, *, rate: int | None = None, channel: int | None = None
    ) -> dict[str, Scores]:
        """Each recording's frame scores, by name. The arguments are those of `detect`."""
        return self._joined(self.score_waveform, audio, rate, channel)

    def detect_with_scores(
        self, audio: Audio, *, rate: int | None = None, channel: int | None = None
    ) -> tuple[Detections, dict[str, Scores]]:
        """What `detect` and `scores` give, for the cost of one."""
        sources = _sources(audio, rate, channel)
        scores, failures = self._gathered(self.score_waveform, sources, channel, _join)
        results = [decode(self, name, [Part(each, True)]) for name, each in scores.items()]
        return Detections(self, sources, channel, results, failures), scores

    def _joined(
        self, scorer: Scorer, audio: Audio, rate: int | None, channel: int | None
    ) -> dict[str, Scores]:
        return self._gathered(scorer, _sources(audio, rate, channel), channel, _join)[0]

    def _gathered(
        self,
        scorer: Scorer,
        sources: Mapping[str, Source],
        channel: int | None,
        gather: Callable[[str, Iterable[Part]], Result],
    ) -> tuple[dict[str, Result], dict[str, str]]:
        """The result for each recording that can be read, and the fault of each other."""
        results, failures = {}, {}
        with progress_bar("Detecting", len(sources), "file") as bar:
            for name, outcome in score_sources(scorer, self.windowing, sources, channel, gather):
                if isinstance(outcome, AudioError):
                    failures[name] = str(outcome)
                else:
                    results[name] = outcome
                bar.update()
        if failures and not results:
            raise AudioError(some(list(failures.values()), 3))
        for failure in failures.values():
            say(f"Skipped {failure}")
        return results, failures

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
    ) -> dict[str, str]:
        """Search an archive into files, as ``milsed detect`` does; if stopped, call it again.

        Returns
        -------
        dict
            For each recording that could not be read, a line that says why.
        """
        options: dict[str, Any] = {"format": format, "tags": tags, "scores": scores}
        return detect_to_files(
            self, name_audio(audio), output, channel=channel, scheduler=scheduler, **options
        )

    def live(self, rate: int, *, channel: int | None = None, hop: float = 2.0) -> LiveDetector:
        """A detector for audio that arrives in blocks. A shorter `hop` costs more work."""
        array_to_mono(np.zeros(0), rate, None)  # a bad rate is refused before any audio comes
        return LiveDetector(self, rate, channel, hop)

    def decoder(self) -> EventDecoder:
        return EventDecoder(self.decision, self.thresholds, self.resolution)

    def identity(self) -> str:
        """Changes with anything that could change what is detected."""
        return digest(repr(self.manifest), repr(self.decision), self.thresholds.tobytes())


def _join(_: str, parts: Iterable[Part]) -> Scores:
    return Scores.join([part.scores for part in parts])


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
