"""All the state of a run at the end of an epoch, in one file."""

import json
import zipfile
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from milsed.core.progress import say
from milsed.core.storage import atomic_file
from milsed.models.validation import Validation
from milsed.training.frame_labels import ModelLabels
from milsed.training.schedule import Progress


@dataclass
class Checkpoint:
    """
    Attributes
    ----------
    variables
        The network's, its random generators' and the optimiser's.
    kept, validation
        The weights of the epoch to keep so far, and how they did.
    two_stage
        How they did with a backbone as a second stage.
    """

    progress: Progress = field(default_factory=Progress)
    variables: list[np.ndarray] = field(default_factory=list)
    kept: list[np.ndarray] = field(default_factory=list)
    validation: Validation | None = None
    labels: ModelLabels | None = None
    two_stage: Validation | None = None

    def write(self, path: Path) -> None:
        arrays: dict[str, Any] = {"progress": json.dumps(asdict(self.progress))}
        for name in ("variables", "kept", "validation", "labels", "two_stage"):
            part = getattr(self, name) or []
            values = (
                part if isinstance(part, list) else [getattr(part, f.name) for f in fields(part)]
            )
            arrays |= {f"{name}/{number}": value for number, value in enumerate(values)}
        with atomic_file(path, "wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        """The one at `path`, or a fresh start if there is none."""
        if not path.exists():
            return cls()
        try:
            with np.load(path) as arrays:

                def part(name: str) -> list[np.ndarray]:
                    return [arrays[key] for key in arrays if key.startswith(f"{name}/")]

                progress, labels = Progress(**json.loads(str(arrays["progress"]))), part("labels")
                validation = Validation(*part("validation"))
                frame_labels = ModelLabels(*labels) if labels else None
                two_stage = Validation(*second) if (second := part("two_stage")) else None
                weights = part("variables"), part("kept")
                return cls(progress, *weights, validation, frame_labels, two_stage)
        except ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile:
            say(f"{path} is damaged, so training starts over")
            return cls()
