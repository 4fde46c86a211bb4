"""Hits and totals, and the figures that follow from them.

A ratio with nothing to divide by is 0, so a class that is never predicted has F1 0 and
still counts in the macro mean. The error rate and count error of an empty reference are None.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Counts:
    """Hits, reference items and estimated items.

    Attributes
    ----------
    by_class : (classes, 3)
    by_file : (files, 3)
    errors : (files,) or None
        Substitutions, deletions and insertions, where there is an error rate.
    """

    by_class: np.ndarray
    by_file: np.ndarray
    errors: np.ndarray | None = None

    def micro(self, files: np.ndarray | slice = slice(None)) -> dict[str, Any]:
        """The figures over all classes together, of all files or a sample of them."""
        hits, reference, estimate = self.by_file[files].sum(axis=0)
        errors = None if self.errors is None else self.errors[files].sum()
        return _figures(hits, reference, estimate, errors)

    def figures(self, classes: Sequence[str]) -> dict[str, Any]:
        has_errors = self.errors is not None
        per_class = {
            label: _figures(hits, ref, est, ref + est - 2 * hits if has_errors else None)
            | {"support": int(ref)}
            for label, (hits, ref, est) in zip(classes, self.by_class, strict=True)
        }
        micro = self.micro()
        macro = {}
        for key in micro:
            values = [row[key] for row in per_class.values() if row[key] is not None]
            macro[key] = float(np.mean(values)) if values else micro[key]
        return micro | {"macro": macro, "per_class": per_class}

    def totals(self, classes: Sequence[str]) -> dict[str, Any]:
        """How many items each side has, and the estimate's excess as a share of the reference."""
        per_class = {
            label: _totals(reference, estimate)
            for label, (_, reference, estimate) in zip(classes, self.by_class, strict=True)
        }
        return _totals(*self.by_class.sum(axis=0)[1:]) | {"per_class": per_class}


def _totals(reference: int, estimate: int) -> dict[str, Any]:
    error = float((estimate - reference) / reference) if reference else None
    return {"reference": int(reference), "estimate": int(estimate), "error": error}


def f1_score(hits: Any, reference: Any, estimate: Any) -> Any:
    return 2 * hits / np.maximum(reference + estimate, 1)


def _figures(hits: int, reference: int, estimate: int, errors: int | None) -> dict[str, Any]:
    figures: dict[str, Any] = {
        "f1": float(f1_score(hits, reference, estimate)),
        "precision": float(hits / max(estimate, 1)),
        "recall": float(hits / max(reference, 1)),
    }
    if errors is not None:
        figures["error_rate"] = float(errors / reference) if reference else None
    return figures
