"""From verdicts or labels to a threshold for each class, and to probabilities."""

from milsed.calibration.calibrating import calibrate
from milsed.calibration.result import Calibration

__all__ = ["Calibration", "calibrate"]
