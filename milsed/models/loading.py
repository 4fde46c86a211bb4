"""Opening a model folder."""

from pathlib import Path

from milsed.core.errors import MilsedError
from milsed.core.storage import PathLike
from milsed.models.detector import Detector
from milsed.models.ensemble import Ensemble
from milsed.models.folder import GUIDE_FILE, read_manifest
from milsed.models.model import Model
from milsed.models.two_stage import TwoStage


def load(folder: PathLike) -> Detector:
    """Open a model folder, whether it holds one model or an ensemble.

    Examples
    --------
    ::

        milsed.load("model").detect("recording.wav").events
    """
    path = Path(folder).absolute()
    manifest = read_manifest(folder)
    if manifest.ensemble is None:
        return (TwoStage if GUIDE_FILE in manifest.checksums else Model)(path, manifest)
    return Ensemble(path, manifest, [load(path / name) for name in manifest.ensemble.members])


def load_model(folder: PathLike) -> Model:
    """As `load`, where only a single model will do."""
    model = load(folder)
    if not isinstance(model, Model):
        raise MilsedError(f"{folder} is an ensemble; name one of the models in its members folder")
    return model
