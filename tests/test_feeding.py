from itertools import islice

import numpy as np
import pytest
from helpers import small_recipe
from hypothesis import given
from hypothesis import strategies as st

from milsed import load_dataset, load_recipe
from milsed.core.processes import Processes
from milsed.features import make_extractor
from milsed.features.framing import Framing
from milsed.training.bags import Bag
from milsed.training.batching import batches, packed
from milsed.training.feeding import epoch_batches
from milsed.training.preparation import prepare

RECIPE = load_recipe(
    "default", {"window": 0.32, "encoder.floor_blocks": 2, "encoder.floor_ahead": 1}
)
FRAMING = Framing(RECIPE, make_extractor(RECIPE))


def numbered(lengths):
    return [Bag(np.full((n, 1), k, "f4"), np.array([[2]])) for k, n in enumerate(lengths)]


def bags_in(batch):
    """Each real bag's number, and how many score frames it has."""
    for members in batch["members"][batch["share"] > 0]:
        windows = members[members >= 0]
        (number,) = np.unique(batch["features"][windows])
        yield int(number), int(batch["mask"][windows].sum())


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=40), st.integers(1, 16))
def test_every_bag_is_whole_and_in_order_and_spare_rows_count_for_nothing(lengths, size):
    made = list(batches(numbered(lengths), FRAMING, size))
    wanted = [(number, -(-length // FRAMING.stride)) for number, length in enumerate(lengths)]
    assert [bag for batch in made for bag in bags_in(batch)] == wanted
    for batch in made:
        assert batch["share"].sum() == pytest.approx(1)
        assert set(np.unique(batch["features"])) == {number for number, _ in bags_in(batch)}


def test_bags_of_every_length_give_a_handful_of_shapes_that_are_nearly_full(rng):
    lengths = rng.integers(1, 6 * FRAMING.frames, 3000)
    made = [b for lot in np.split(lengths, 100) for b in packed(numbered(lot), FRAMING, 12)]
    assert len({tuple(value.shape for value in batch.values()) for batch in made}) <= 3
    assert np.mean([batch["mask"][:, 0].mean() for batch in made]) > 0.9
    assert sum(len(list(bags_in(batch))) for batch in made) > 0.95 * len(lengths)


@pytest.mark.parametrize("name", ["default", "mil-dnn-mfcc"])
def test_batches_are_the_same_from_any_number_of_processes(tones, name):
    clips = load_dataset(tones / "train", events=tones / "train_events.tsv")
    examples = prepare(clips, small_recipe(name)).training
    with Processes(2) as two:
        here, there, later = (
            list(islice(epoch_batches(examples, epoch, None, processes), 20))
            for epoch, processes in ((0, None), (0, two), (1, two))
        )
    np.testing.assert_equal(here, there)
    assert len({batch["features"].tobytes() for batch in here + later}) == 40
