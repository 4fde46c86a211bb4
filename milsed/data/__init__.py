"""Recordings joined with their tags, and split for validation."""

from milsed.data.dataset import Dataset, load_dataset

__all__ = ["Dataset", "load_dataset"]
