"""Imports Keras with the right settings. Every other module takes Keras from here."""

import importlib.util
import os
from collections.abc import Iterator
from contextlib import contextmanager

from milsed.core.progress import stderr_discarded

# Off by default on AMD processors, where it more than doubles the speed of training.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_ONEDNN_THREADPOOL_USE_CALLER_THREAD", "true")  # fewer hand-overs
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
if importlib.util.find_spec("tensorflow") is None:
    os.environ.setdefault("KERAS_BACKEND", "jax")


with stderr_discarded():  # TensorFlow's C++ prints notices whatever its log level
    import keras
    from keras import layers, ops

__all__ = ["has_gpu", "keras", "layers", "ops", "precision"]


def has_gpu() -> bool:
    if keras.backend.backend() == "jax":
        import jax

        return bool(jax.default_backend() == "gpu")
    import tensorflow

    return bool(tensorflow.config.list_physical_devices("GPU"))


@contextmanager
def precision(name: str) -> Iterator[None]:
    """Layers and models made within compute in this precision; "auto" is mixed on a GPU."""
    if name == "auto":
        name = "mixed_float16" if has_gpu() else "float32"
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
