"""Writing a finished run as a model folder."""

import csv
import platform
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

from milsed.core import __version__
from milsed.core.runtime import NETWORK_FILE
from milsed.core.storage import PathLike, atomic_file
from milsed.features import BACKBONE_FOLDER, EMBEDDER_FOLDER
from milsed.features.embeddings import store_backbone
from milsed.models.folder import (
    GUIDE_FILE,
    HISTORY_FILE,
    SMALL_FOLDER,
    VALIDATION_FILE,
    WEIGHTS_FILE,
    Manifest,
    copy_model,
    new_model_folder,
    write_manifest,
)
from milsed.networks.backend import has_gpu, keras
from milsed.recipes import Recipe
from milsed.training.continuing import first_run
from milsed.training.forms import Comparison
from milsed.training.loop import Run


def versions() -> dict[str, str]:
    packages = ["keras", keras.backend.backend(), "numpy", "librosa", "onnxruntime", "pescador"]
    own = {"milsed": __version__, "python": platform.python_version()}
    return own | {package: version(package) for package in packages}


def save_model(
    run: Run, work: Path, output: PathLike, channel: int | None, minutes: float | None
) -> None:
    """`work` is the run's own folder, which holds any network that its features need."""
    state, teacher, facts = run.state, run.sides.teacher, _provenance(run) | {"minutes": minutes}
    assert state.validation is not None
    keeps_both = False
    if teacher and state.two_stage:
        comparison, settings = Comparison.of(state.validation, state.two_stage), run.recipe.backbone
        is_better = settings.keep == "auto" and comparison.favours_both(settings.least_gain)
        keeps_both = is_better or settings.keep == "both"
        facts |= {"backbone": Path(teacher.backbone.name).name, "forms": str(comparison)}

    def describe(folder: Path, recipe: Recipe, two_stage: bool) -> None:
        (decision, thresholds), classes = run.rule(two_stage=two_stage), run.held.dataset.classes
        manifest = Manifest(
            classes=classes,
            thresholds=dict(zip(classes, thresholds.tolist(), strict=True)),
            decision=decision,
            channel=channel,
            recipe=recipe.model_copy(update={"planned": (), "decision": decision}),
            provenance=facts,
        )
        write_manifest(folder, manifest)

    with new_model_folder(output) as folder:
        _write_network(run, work, folder)
        state.validation.write(folder / VALIDATION_FILE)
        describe(folder, run.recipe, False)
        if teacher and state.two_stage and keeps_both:
            copy_model(folder, folder / SMALL_FOLDER)
            teacher.final_guide().write(folder / GUIDE_FILE)
            state.two_stage.write(folder / VALIDATION_FILE)
            describe(folder, store_backbone(teacher.backbone, run.recipe, folder), True)


def _provenance(run: Run) -> dict[str, Any]:
    progress, parent = run.state.progress, run.sides.parent
    return {
        "training_clips": len(run.training.dataset),
        "validation_clips": len(run.held.dataset),
        "steps": progress.steps,
        "kept_epoch": progress.kept_epoch,
        "seconds": round(progress.seconds, 1),
        "parameters": run.network.count_params(),
        "device": "gpu" if has_gpu() else "cpu",
        "versions": versions(),
        "unreadable": run.sides.unreadable,
        **({"first_run": first_run(parent)} if parent else {}),
    }


def _write_network(run: Run, work: Path, folder: Path) -> None:
    if (work / EMBEDDER_FOLDER).exists():
        copy_model(work / EMBEDDER_FOLDER, folder / EMBEDDER_FOLDER)
    if (work / BACKBONE_FOLDER).exists():
        shutil.copytree(work / BACKBONE_FOLDER, folder / BACKBONE_FOLDER)
    run.network.save_weights(folder / WEIGHTS_FILE)
    (folder / NETWORK_FILE).write_bytes(run.onnx_form())
    with atomic_file(folder / HISTORY_FILE) as file:
        history = run.state.progress.history
        table = csv.DictWriter(file, history[0], lineterminator="\n")
        table.writeheader()
        table.writerows(history)
