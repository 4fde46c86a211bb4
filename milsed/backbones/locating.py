"""From what the user typed to a model's file: a path, or a name on Hugging Face."""

import difflib
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from milsed.core.errors import MilsedError
from milsed.core.progress import some
from milsed.core.storage import PathLike

MODEL_SUFFIXES = (".onnx", ".tflite")
USUAL_NAME = "model.onnx"  # beside it, exporters put its quantised forms
CONFIG_FILE = "preprocessor_config.json"
HUB_PREFIX = "hf:"
HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?P<file>(/\w[^/\\]*)*)", re.ASCII)


class Located(NamedTuple):
    model: Path
    config: Path | None  # Hugging Face's description of the input


def locate(source: PathLike) -> Located:
    text, path = os.fspath(source), Path(source).expanduser()
    if text and path.is_dir():
        names = (file.relative_to(path).as_posix() for file in _model_files(path))
        return _with_config(path / _the_model(names, text), path)
    if path.is_file():
        return _with_config(path, path.parent)
    name = HUB_NAME.fullmatch(text.removeprefix(HUB_PREFIX)) if isinstance(source, str) else None
    if name is None:
        raise MilsedError(f"there is no file or folder {text!r}")
    if not text.startswith(HUB_PREFIX) and _seems_local(name["repository"]):
        raise MilsedError(
            f"there is no file or folder {text!r}; for a name on Hugging Face, "
            f"write {HUB_PREFIX}{text}"
        )
    return _download(name["repository"], name["file"].lstrip("/"))


def _seems_local(repository: str) -> bool:
    """A mistyped path is nobody else's business, so in doubt it is not sent."""
    folders = [entry.name for entry in os.scandir() if entry.is_dir()]
    is_near = difflib.get_close_matches(repository.split("/")[0], folders, cutoff=0.8)
    return bool(is_near) or repository.lower().endswith(MODEL_SUFFIXES)


def _model_files(folder: Path) -> list[Path]:
    """The outermost ones, so that a folder of data is not walked through."""
    for pattern in ("*", "*/*"):
        files = (file for file in folder.glob(pattern) if not file.name.startswith("."))
        if models := [file for file in files if file.suffix.lower() in MODEL_SUFFIXES]:
            return models
    return []


def _the_model(names: Iterable[str], place: str) -> str:
    models = sorted(name for name in names if name.lower().endswith(MODEL_SUFFIXES))
    usual = [name for name in models if PurePosixPath(name).name == USUAL_NAME]
    if len(usual) == 1 and all(PurePosixPath(name).name.startswith("model") for name in models):
        return usual[0]
    if not models:
        raise MilsedError(f"{place} holds no ONNX or TFLite model")
    if len(models) > 1:
        choices = some([f"{place.rstrip('/')}/{name}" for name in models])
        raise MilsedError(f"{place} holds several models; give one of {choices}")
    return models[0]


def _with_config(model: Path, top: Path) -> Located:
    configs = (folder / CONFIG_FILE for folder in (model.parent, top))
    config = next((file.absolute() for file in configs if file.is_file()), None)
    return Located(model.absolute(), config)


def _download(repository: str, file: str) -> Located:
    import huggingface_hub as hub

    from milsed.backbones.onnx_network import data_names, read_model

    try:
        names = hub.list_repo_files(repository)
    except Exception as error:  # the kinds depend on the client's version and HTTP library
        return _downloaded_earlier(repository, file, error)
    if file and file not in names:
        models = [name for name in names if name.lower().endswith(MODEL_SUFFIXES)]
        raise MilsedError(f"{repository} has no {file}; its models are: {some(models) or 'none'}")

    def fetch(name: str) -> Path:
        try:
            return Path(hub.hf_hub_download(repository, name))
        except Exception as error:
            raise _unavailable(f"{repository}/{name}", error) from None

    file = file or _the_model(names, repository)
    model, folder = fetch(file), PurePosixPath(file).parent
    if model.suffix.lower() == ".onnx":
        for location in data_names(read_model(model, repository), repository):
            fetch(str(folder / location))
    configs = [name for name in (str(folder / CONFIG_FILE), CONFIG_FILE) if name in names]
    return Located(model, fetch(configs[0]) if configs else None)


def _downloaded_earlier(repository: str, file: str, why: Exception) -> Located:
    from huggingface_hub import constants

    home = Path(constants.HF_HUB_CACHE, "--".join(["models", *repository.split("/")]))
    try:
        top = home / "snapshots" / (home / "refs/main").read_text().strip()
    except OSError:
        raise _unavailable(repository, why) from None
    held = [model.relative_to(top).as_posix() for model in _model_files(top)]
    if not ((top / file).is_file() if file else held):
        raise _unavailable(repository, why)
    return _with_config(top / (file or _the_model(held, repository)), top)


def _unavailable(name: str, error: Exception) -> MilsedError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    reason = f"it answers {status}" if status else str(error).partition("\n")[0][:100]
    return MilsedError(f"{name} is no file or folder here, nor does Hugging Face give it: {reason}")
