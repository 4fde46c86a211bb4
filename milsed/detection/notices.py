"""What a search must not pass over in silence: faulty files, and sound that a model can't hear."""

from collections import defaultdict

from milsed.audio import Source
from milsed.audio.faults import note_faults
from milsed.core.errors import AudioError
from milsed.core.progress import say, some
from milsed.detection.engine import Searched
from milsed.detection.scoring import Scoring

ORDINARY_HERTZ = 24_000  # what a file at 48 kHz holds


class Notices:
    """Names each faulty recording at once, and those of unfit rates together at the end.

    Attributes
    ----------
    failures
        For each recording that could not be read, or not all of it, a line that says why.
    """

    def __init__(self, detector: Scoring) -> None:
        self.failures: dict[str, str] = {}
        self._highest, self._feature_rate = detector.highest, detector.feature_rate
        self._unfit: dict[str, list[str]] = defaultdict(list)

    def add(self, name: str, source: Source, outcome: Searched | AudioError) -> None:
        if isinstance(outcome, AudioError):
            note_faults(self.failures, name, source, outcome)
        else:
            note_faults(self.failures, name, source, outcome.faults)
            self.add_rate(name, outcome.rate)

    def add_rate(self, name: str, rate: int) -> None:
        if rate / 2 < self._highest:
            effect = "sounds may be missed where the sample rate is too low for that"
        elif self._may_be_trained_on(rate):
            return
        elif rate / 2 > min(4 * self._highest, max(ORDINARY_HERTZ, 1.25 * self._highest)):
            effect = "higher sound, such as ultrasound, is not searched"
        else:
            return
        self._unfit[effect].append(f"{name} ({rate / 1000:g} kHz)")

    def _may_be_trained_on(self, rate: int) -> bool:
        """A plan halves the recordings' rate for as long as that leaves out none of their sounds.

        The folder does not say how often. Ultrasound is still news to a model of ordinary rate.
        """
        if self._feature_rate is None or self._feature_rate <= 2 * ORDINARY_HERTZ < rate:
            return False
        multiple, remainder = divmod(rate, self._feature_rate)
        return not remainder and multiple.bit_count() == 1

    def finish(self) -> None:
        hears = f"The model hears up to {self._highest / 1000:g} kHz"
        for effect, names in self._unfit.items():
            say(f"{hears}, so {effect}: {some(names, 3)}")
