"""Stored embeddings: ``NAME.npz`` for each recording."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path

import numpy as np

from milsed.core.errors import AudioError
from milsed.core.outputs import check_outputs, locked
from milsed.core.progress import progress_bar
from milsed.core.storage import PathLike, atomic_file, clear_drafts, path_for
from milsed.detection.engine import join, score_sources
from milsed.detection.notices import Notices
from milsed.models.model import Model


def embed_to_files(
    model: Model,
    paths: Mapping[str, str],
    folder: PathLike,
    *,
    channel: int | None,
    overwrite: bool,
) -> dict[str, str]:
    """For each recording that could not be read whole, return a line that says why."""
    outputs, notices = {name: path_for(folder, f"{name}.npz") for name in paths}, Notices(model)
    # The lock is inside the folder, since what is around it may not be writable.
    with locked(Path(folder, "embeddings")), progress_bar("Embedding", len(paths), "file") as bar:
        check_outputs(outputs.values(), chain(paths.values(), model.files()), overwrite=overwrite)
        clear_drafts(outputs.values())
        outcomes = score_sources(model.embed_batch, model.windowing, paths, channel, join)
        for name, outcome in outcomes:
            notices.add(name, paths[name], outcome)
            if not isinstance(outcome, AudioError):
                with atomic_file(outputs[name], "wb") as file:
                    np.savez(file, embeddings=outcome.result.values, edges=outcome.result.edges)
            bar.update()
    notices.finish()
    return notices.failures
