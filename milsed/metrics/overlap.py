"""Event counts by overlap, which mean the same for a call of 80 ms as for a siren of a minute."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from milsed.labels import Event
from milsed.metrics.counts import Counts
from milsed.metrics.pairing import Pair, Times, agreement_graph, paired_counts

LEAST_SHARE = 0.3  # of the union


def overlap_counts(files: Sequence[Pair], classes: Sequence[str]) -> Counts:
    """Pair events that share at least 30% of their union, and points by their onsets."""
    return paired_counts(files, classes, overlap_graph(files, classes))


def overlap_graph(files: Sequence[Pair], classes: Sequence[str]) -> csr_array:
    """The `agreement_graph` of that rule."""
    return agreement_graph(
        files, classes, _share_enough, lambda truth: truth.lengths * (1 / LEAST_SHARE - 1)
    )


def overlap_pairs(truth: Sequence[Event], guess: Sequence[Event]) -> dict[Event, Event]:
    """One recording's estimated events that pair, each with its reference event.

    The most confident choose first, so that the pairs are the same at any threshold.
    """
    guess = sorted(guess, key=lambda event: event.confidence or 0, reverse=True)
    graph = overlap_graph([(truth, guess)], list({e.label for e in (*truth, *guess)})).tocoo()
    pairs, taken = {}, set()
    for found, true in sorted(zip(graph.col.tolist(), graph.row.tolist(), strict=True)):
        if true not in taken and guess[found] not in pairs:
            pairs[guess[found]] = truth[true]
            taken.add(true)
    return pairs


def _share_enough(truth: Times, guess: Times) -> np.ndarray:
    shared = np.minimum(truth.offsets, guess.offsets) - np.maximum(truth.onsets, guess.onsets)
    union = np.maximum(truth.offsets, guess.offsets) - np.minimum(truth.onsets, guess.onsets)
    return shared >= LEAST_SHARE * union
