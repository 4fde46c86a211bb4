"""The convolutional-recurrent encoder of Salamon, McFee, Li and Bello."""

from milsed.core.errors import MilsedError
from milsed.networks.backend import layers, ops
from milsed.networks.gru import BidirectionalGru
from milsed.networks.parts import Halving, Tensor, batch_norm, scaled
from milsed.recipes import schema

BLOCK_FILTERS = (16, 32, 64, 128)
ENCODING = 256
GRU_UNITS = 128
BANK_WIDTHS = range(1, 9)
HIGHWAY_LAYERS = 4


def crnn(features: Tensor, settings: schema.Crnn) -> Tensor:
    """(batch, frames, bands) to (batch, frames // 16, 256)."""
    if features.shape[2] < settings.stride:
        raise MilsedError(f"the CRNN needs at least {settings.stride} values a frame")
    x = batch_norm(ops.expand_dims(features, -1))
    for filters in BLOCK_FILTERS:
        for _ in range(settings.block_size):
            x = _convolve(x, scaled(filters, settings.width), (3, 3), "same")
        x = Halving()(x)
    x = _convolve(x, scaled(ENCODING, settings.width), (1, x.shape[2]), "valid")
    x = layers.Reshape((x.shape[1], x.shape[3]))(x)
    if settings.cbhg:
        x = _cbhg(x)
    for _ in range(settings.gru_layers):
        x = BidirectionalGru(scaled(GRU_UNITS, settings.width))(x)
    return x


def _convolve(x: Tensor, filters: int, kernel: tuple[int, ...], padding: str) -> Tensor:
    layer = layers.Conv2D if len(kernel) == 2 else layers.Conv1D
    options = {"padding": padding, "activation": "relu", "kernel_initializer": "he_normal"}
    return batch_norm(layer(filters, kernel, **options)(x))


def _cbhg(x: Tensor) -> Tensor:
    """Convolution bank, max-pooling, projections, a residual connection and highway layers."""
    size = x.shape[-1]
    bank = [_convolve(x, max(1, size // 2), (width,), "same") for width in BANK_WIDTHS]
    y = layers.MaxPooling1D(2, strides=1, padding="same")(ops.concatenate(bank, axis=-1))
    y = _convolve(y, size, (3,), "same")
    x = x + batch_norm(layers.Conv1D(size, 3, padding="same")(y))
    for _ in range(HIGHWAY_LAYERS):
        gate = layers.Dense(size, activation="sigmoid")(x)
        x = x + gate * (layers.Dense(size, activation="relu")(x) - x)
    return x
