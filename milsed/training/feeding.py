"""An epoch's batches, made here or by other processes.

They come in lots. A lot depends only on the seed, the epoch and its own number, so a resumed run
is the same run, and so is one on more cores. Remixing holds the GIL, so threads would not help.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import chain, count, islice

import numpy as np

from milsed.core.parallel import most_processes, parallel_map
from milsed.core.processes import Processes
from milsed.training.bags import Bag
from milsed.training.batching import Batch, packed, windows_of
from milsed.training.examples import Examples
from milsed.training.frame_labels import FrameLabels, ModelLabels
from milsed.training.remixer import MOST_ENTRIES_PER_BAG, Remixer
from milsed.training.sampling import stream

BATCHES_PER_LOT = 8
CORES_FED_BY_ONE = 8  # about how much more a step costs on a CPU than remixing its batch
MOST_FEEDERS = 16  # beyond these, taking in their batches is the limit

_Lot = tuple[int, list[int]]  # its number, and the entries that it may use


def feeders(has_gpu: bool) -> AbstractContextManager[Processes | None]:
    """As many processes as it takes to keep up with the network, unless this one can."""
    wanted = most_processes() - 1 if has_gpu else most_processes() // CORES_FED_BY_ONE
    return Processes(min(MOST_FEEDERS, wanted)) if wanted > 1 else nullcontext()


def epoch_batches(
    examples: Examples, epoch: int, found: ModelLabels | None, processes: Processes | None = None
) -> Iterator[Batch]:
    """There is no end to them."""
    recipe, settings = examples.recipe, examples.recipe.training
    entries = stream(examples.weights, settings, np.random.default_rng([settings.seed, epoch]))
    size = BATCHES_PER_LOT * settings.batch * (MOST_ENTRIES_PER_BAG if recipe.remix else 1)
    lots = ((number, list(islice(entries, size))) for number in count())
    maker = _Maker(examples, epoch, found)
    made = parallel_map(maker, lots, processes=processes) if processes else map(maker.batches, lots)
    return chain.from_iterable(made)


class _Maker:
    def __init__(self, examples: Examples, epoch: int, found: ModelLabels | None) -> None:
        self._examples, self._epoch, self._settings = examples, epoch, examples.recipe.training
        self._found = found

    def __call__(self, lot: _Lot) -> list[Batch]:
        return list(self.batches(lot))

    @cached_property
    def _remixer(self) -> Remixer:
        return Remixer(self._examples, FrameLabels(self._examples, self._found))

    def batches(self, lot: _Lot) -> Iterator[Batch]:
        return packed(self._bags(*lot), self._examples.framing, self._settings.batch)

    def _bags(self, number: int, entries: list[int]) -> Iterator[Bag]:
        rng = np.random.default_rng([self._settings.seed, self._epoch, 2, number])
        if self._examples.recipe.remix:
            bags = self._remixer.bags(iter(entries), rng)
        else:
            bags = (self._examples.drawn(entry, rng) for entry in entries)
        windows = BATCHES_PER_LOT * self._settings.batch
        while windows > 0:
            yield (bag := next(bags))
            windows -= windows_of(bag, self._examples.framing)
