"""Trained models and ensembles, and the folders that hold them."""

from milsed.models.detector import Detector
from milsed.models.loading import load, load_model
from milsed.models.model import Model

__all__ = ["Detector", "Model", "load", "load_model"]
