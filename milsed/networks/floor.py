"""Each band's noise floor, from levels in dB of shape (batch, frames, bands).

Both floors work on blocks of `block` frames, take what lasts `span` blocks for the floor,
and return the levels, held within range of it, and the floor.
"""

from milsed.features.spectral import SILENT_DB
from milsed.networks.backend import ops
from milsed.networks.parts import Tensor

DYNAMIC_RANGE_DB = 90.0
BEYOND_ANY_DB = 1000.0
UNITS_PER_DB = 0.1


def running_floor(levels: Tensor, block: int, span: int, ahead: int) -> tuple[Tensor, Tensor]:
    """The lowest of the blocks around each frame, of which only `ahead` are still to come.

    Digital silence is passed over, or all that follows a dropout would seem to rise.
    """

    def highest(blocks: Tensor, ahead: int = ahead, back: int = span - 1 - ahead) -> Tensor:
        padding = ((0, 0), (back, ahead), (0, 0))
        padded = ops.pad(blocks, padding, constant_values=-BEYOND_ANY_DB)
        return ops.max_pool(padded, back + 1 + ahead, 1)

    quietest = -ops.max_pool(-ops.max(levels, axis=2, keepdims=True), block, block)
    silence = ops.minimum(ops.maximum(SILENT_DB - quietest, 0.0), 1.0)
    coarse = ops.average_pool(levels, block, block) + BEYOND_ANY_DB * highest(silence, 1, 1)
    top = highest(ops.max_pool(ops.max(levels, axis=2, keepdims=True), block, block))
    lowest = -highest(-coarse)
    # Where there is only silence to go by, the floor falls back to the bottom of the range.
    is_unknown = ops.minimum(ops.maximum(lowest - top, 0.0), 1.0)
    floor = ops.maximum(lowest - 3 * BEYOND_ANY_DB * is_unknown, top - DYNAMIC_RANGE_DB)
    floor = ops.repeat(floor, block, axis=1)
    return ops.maximum(levels, floor), floor


def opened_floor(levels: Tensor, block: int, span: int) -> tuple[Tensor, Tensor]:
    """A morphological opening, which looks `span` blocks to either side.

    It passes under anything shorter, yet follows a lasting step exactly.
    """
    coarse = ops.average_pool(levels, block, block)
    lowest = -ops.max_pool(-coarse, span, 1)
    padding = ((0, 0), (span - 1, span - 1), (0, 0))
    floor = ops.max_pool(ops.pad(lowest, padding, constant_values=-BEYOND_ANY_DB), span, 1)
    # Digital silence has no level of its own, so it is held within range of what is near.
    loudest = ops.max_pool(ops.max(coarse, axis=2, keepdims=True), span, 1, "same")
    bottom = loudest - DYNAMIC_RANGE_DB
    floor = ops.repeat(ops.maximum(floor, bottom), block, axis=1)
    return ops.maximum(levels, ops.repeat(bottom, block, axis=1)), floor


def planes(levels: Tensor, floor: Tensor) -> Tensor:
    """Each band's level above the noise floor's mean, and above its own floor."""
    both = [levels - ops.mean(floor, axis=2, keepdims=True), levels - floor]
    # ONNX Runtime wants the planes first, and so cancels the transposition.
    stacked = ops.concatenate([ops.expand_dims(plane * UNITS_PER_DB, 1) for plane in both], 1)
    return ops.transpose(stacked, (0, 2, 3, 1))
