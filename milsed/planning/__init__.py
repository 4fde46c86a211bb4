"""A recipe's open settings, chosen from the data: first a survey, then rules."""

from milsed.planning.rules import Plan, make_plan

__all__ = ["Plan", "make_plan"]
