"""Putting embeddings on a common scale."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def signed_root(values: np.ndarray) -> np.ndarray:
    """It keeps a few large values from ruling."""
    values = values.astype(np.float32)
    return np.asarray(np.copysign(np.sqrt(np.abs(values)), values))
