"""Event counts by overlap, which mean the same for a call of 80 ms as for a siren of a minute."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from milsed.labels import Event
from milsed.metrics.counts import Counts
from milsed.metrics.pairing import Sides, Times, agreement_graph, paired_counts

LEAST_SHARE = 0.3  # of the union


def overlap_counts(sides: Sides) -> Counts:
    """Pair events that share at least 30% of their union, and points by their onsets."""
    return paired_counts(sides, overlap_graph(sides))


def overlap_graph(sides: Sides) -> csr_array:
    """The `agreement_graph` of that rule."""
    return agreement_graph(
        sides, _share_enough, lambda truth: truth.lengths * (1 / LEAST_SHARE - 1)
    )


def overlap_pairs(truth: Sequence[Event], guess: Sequence[Event]) -> dict[Event, Event]:
    """One recording's estimated events that pair, each with its reference event.

    The most confident choose first, so that the pairs are the same at any threshold.
    """
    guess = sorted(guess, key=lambda event: event.confidence or 0, reverse=True)
    classes = list({event.label for event in (*truth, *guess)})
    graph = overlap_graph(Sides.of([(truth, guess)], classes)).tocoo()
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
