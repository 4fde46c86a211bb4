"""Imports Keras with the right settings. Every other module takes Keras from here."""

import importlib.util
import os
from collections.abc import Iterator
from contextlib import contextmanager

# Off by default on AMD processors, where it more than doubles the speed of training.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_ONEDNN_THREADPOOL_USE_CALLER_THREAD", "true")  # fewer hand-overs
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
if importlib.util.find_spec("tensorflow") is None:
    os.environ.setdefault("KERAS_BACKEND", "jax")


@contextmanager
def _stderr_discarded() -> Iterator[None]:
    """TensorFlow's C++ prints notices while it loads, whatever its log level."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


with _stderr_discarded():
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
