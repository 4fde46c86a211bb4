"""Scoring an estimate against a reference. The reference always comes first."""
