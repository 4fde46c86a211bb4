"""The order in which events are worth reviewing, for each purpose. A page takes the first."""

import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from milsed.report.candidates import Candidate

PURPOSES = {
    "overview": "each class's highest scores, and others from across its range",
    "best": "the highest scores, best first",
    "calibration": "a random sample of each class, even across its scores",
    "teaching": "those nearest to the threshold, spread over classes and recordings",
}
GOLDEN_RATIO = (1 + 5**0.5) / 2


def in_order(
    candidates: Sequence[Candidate], purpose: str, thresholds: Mapping[str, float], seed: int
) -> Iterator[Candidate]:
    """Only an overview has the misses, and looks at the reference at all."""
    detections = [each for each in candidates if not each.is_miss]
    if purpose == "best":
        return iter(_best_first(detections))
    classes = [_Class(its, seed) for its in _by_class(detections)]
    if purpose == "calibration":
        return _in_turns(each.sample() for each in classes)
    if purpose == "teaching":
        return _in_turns(each.nearest(thresholds.get(each.label)) for each in classes)
    false = _best_first(each for each in candidates if each.standing == "false")
    missed = sorted((each for each in candidates if each.is_miss), key=lambda each: -each.length)
    queues = [
        _in_turns(_by_class(false)),
        _in_turns(_by_class(missed)),
        _in_turns(each.ranked for each in classes),
        _in_turns(each.sample() for each in classes),
    ]
    return iter(dict.fromkeys(_in_turns(queues)))


def as_shown(picks: list[Candidate], purpose: str) -> list[Candidate]:
    """Other than an overview, a page keeps its order, so that a reviewer can stop anywhere."""
    return _best_first(picks) if purpose == "overview" else picks


class _Class:
    """One class's detections, best first. Chance settles ties."""

    def __init__(self, detections: list[Candidate], seed: int) -> None:
        self.label = detections[0].event.label
        rng = np.random.default_rng([seed, zlib.crc32(ascii(self.label).encode())])
        self.ranked = _best_first(detections[at] for at in rng.permutation(len(detections)))
        self._turn = rng.integers(len(detections))

    def sample(self) -> list[Candidate]:
        """However many are taken, they are spread over the ranks, and each had the same chance.

        The golden ratio gives the spread, and turning the ranks as a ring gives the chance.
        """
        count = len(self.ranked)
        spread = np.argsort(np.arange(count) * GOLDEN_RATIO % 1)
        return [self.ranked[rank] for rank in (spread + self._turn) % count]

    def nearest(self, threshold: float | None) -> list[Candidate]:
        """Every recording's nearest, then its next. The lowest score stands in for a threshold."""
        aim = _score(self.ranked[-1]) if threshold is None else threshold
        taken, rounds = Counter[str](), {}
        for each in sorted(self.ranked, key=lambda each: abs(_score(each) - aim)):
            rounds[each] = taken[each.name]
            taken[each.name] += 1
        return sorted(rounds, key=rounds.__getitem__)


def _score(candidate: Candidate) -> float:
    return candidate.event.confidence or 0.0


def _best_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda each: (each.is_miss, -_score(each)))


def _by_class(candidates: Iterable[Candidate]) -> list[list[Candidate]]:
    groups = defaultdict(list)
    for each in candidates:
        groups[each.event.label].append(each)
    return list(groups.values())


def _in_turns(queues: Iterable[Iterable[Candidate]]) -> Iterator[Candidate]:
    waiting = deque(map(iter, queues))
    while waiting:
        queue = waiting.popleft()
        if (each := next(queue, None)) is not None:
            yield each
            waiting.append(queue)
