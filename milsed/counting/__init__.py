"""From detections to answers: tables by site and period, and the events as audio files."""

from milsed.counting.clips import Clips, write_clips
from milsed.counting.summary import Summary, summarise

__all__ = ["Clips", "Summary", "summarise", "write_clips"]
