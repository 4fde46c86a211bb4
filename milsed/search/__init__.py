"""From one example of a sound to more of it."""

from milsed.search.finder import find
from milsed.search.matches import Matches

__all__ = ["Matches", "find"]
