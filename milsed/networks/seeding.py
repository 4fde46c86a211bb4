"""Initial weights and dropout that depend on the seed alone.

Keras takes its default seeds from Python's global generator, so any other thread that draws
from it while a network is built, as happens beside a Dask client, would change the model.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from milsed.networks.backend import keras, layers
from milsed.networks.gru import BidirectionalGru


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For layers that `reseed` does not know. It holds only while no other thread draws."""
    before = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(before)


def reseed(network: keras.Model, seed: int) -> None:
    generator = random.Random(seed)

    def next_seed() -> int:
        return generator.randint(1, 10**9)

    def draw_kernel(layer: Any) -> None:
        initializer = layer.kernel_initializer
        drawn = type(initializer).from_config(initializer.get_config() | {"seed": next_seed()})
        layer.kernel.assign(drawn(layer.kernel.shape))

    for layer in network.layers:
        if isinstance(layer, BidirectionalGru):
            for projection in layer.projections:
                draw_kernel(projection)
            for recurrence in layer.recurrences:
                recurrence.cell.draw(next_seed())
        elif isinstance(layer, layers.Dropout) and layer.rate:
            layer.seed_generator.state.assign([next_seed(), 0])
        elif hasattr(layer, "kernel_initializer"):
            draw_kernel(layer)
