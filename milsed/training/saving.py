"""Writing a finished run as a model folder."""

import csv
import platform
import shutil
from importlib.metadata import version
from pathlib import Path

from milsed.core import __version__
from milsed.core.runtime import NETWORK_FILE
from milsed.core.storage import PathLike, atomic_file
from milsed.features import EMBEDDER_FILE, EMBEDDER_FOLDER
from milsed.models.folder import (
    HISTORY_FILE,
    VALIDATION_FILE,
    WEIGHTS_FILE,
    Manifest,
    copy_model,
    new_model_folder,
    write_manifest,
)
from milsed.networks.backend import has_gpu, keras
from milsed.training.loop import Run


def versions() -> dict[str, str]:
    packages = ["keras", keras.backend.backend(), "numpy", "librosa", "onnxruntime", "pescador"]
    own = {"milsed": __version__, "python": platform.python_version()}
    return own | {package: version(package) for package in packages}


def save_model(run: Run, work: Path, output: PathLike, channel: int | None, facts: dict) -> None:
    """`work` is the run's own folder, which holds any network that its features need."""
    recipe, dataset, progress = run.recipe, run.training.dataset, run.state.progress
    manifest = Manifest(
        classes=dataset.classes,
        thresholds=dict(zip(dataset.classes, run.thresholds.tolist(), strict=True)),
        decision=run.decision,
        channel=channel,
        recipe=recipe.model_copy(update={"planned": (), "decision": run.decision}),
        provenance={
            "training_clips": len(dataset),
            "validation_clips": len(run.held.dataset),
            "steps": progress.steps,
            "kept_epoch": progress.kept_epoch,
            "seconds": round(progress.seconds, 1),
            "parameters": run.network.count_params(),
            "device": "gpu" if has_gpu() else "cpu",
            "versions": versions(),
            **facts,
        },
    )
    assert run.state.validation is not None
    with new_model_folder(output) as folder:
        if (work / EMBEDDER_FOLDER).exists():
            copy_model(work / EMBEDDER_FOLDER, folder / EMBEDDER_FOLDER)
        if (work / EMBEDDER_FILE).exists():
            shutil.copyfile(work / EMBEDDER_FILE, folder / EMBEDDER_FILE)
        run.network.save_weights(folder / WEIGHTS_FILE)
        (folder / NETWORK_FILE).write_bytes(run.onnx_form())
        run.state.validation.write(folder / VALIDATION_FILE)
        with atomic_file(folder / HISTORY_FILE) as file:
            table = csv.DictWriter(file, progress.history[0], lineterminator="\n")
            table.writeheader()
            table.writerows(progress.history)
        write_manifest(folder, manifest)
