"""Writing files and folders so that a reader sees all of one or none of it."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from milsed.errors import MilsedError

PathLike = str | os.PathLike[str]


def _hidden_sibling(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.tmp")


def is_stream(path: PathLike) -> bool:
    """Whether this is a pipe or a device."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


@contextmanager
def atomic_file(path: PathLike, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file that takes the name `path` only once it is whole. Text is UTF-8."""
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    if is_stream(path):  # it can't be renamed over
        with open(path, mode, **text) as file:
            yield file
        return
    if os.path.isdir(path):
        raise MilsedError(f"{path} is a folder, where the name of a file is expected")
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _hidden_sibling(path)
    try:
        with open(draft, mode, **text) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Fill a folder that then replaces `path`."""
    path = Path(path).resolve()
    draft, old = _hidden_sibling(path), _hidden_sibling(path)
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            path.rename(old)
        draft.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_json(path: PathLike, value: Any) -> None:
    with atomic_file(path) as file:
        json.dump(value, file, indent=1, ensure_ascii=False)
        file.write("\n")


def refuse_to_overwrite(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Raise if an output is one of the inputs, under any name, or if two outputs are one."""
    targets = [Path(output).resolve() for output in outputs if output is not None]
    if len(set(targets)) < len(targets):
        raise MilsedError("two outputs have the same path")
    existing = {_identity(target) for target in targets if target.exists()}
    for source in inputs if existing else ():
        if os.path.exists(source) and _identity(source) in existing:
            raise MilsedError(f"{source} is an input; choose another name for the output")


def _identity(path: PathLike) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def path_for(folder: PathLike, name: str) -> Path:
    """The file for a recording's name, in UTF-8 whatever the locale."""
    return Path(folder, os.fsdecode(name.encode()))


def file_stamp(path: PathLike) -> str:
    """Changes whenever the file does. The change time catches copies that keep the old mtime."""
    try:
        status = os.stat(path)
    except OSError:
        return "missing"
    return f"{os.path.abspath(path)}|{status.st_size}|{status.st_mtime_ns}|{status.st_ctime_ns}"


def digest(*parts: str | bytes) -> str:
    joined = b"\0".join(
        p if isinstance(p, bytes) else p.encode(errors="surrogatepass") for p in parts
    )
    return hashlib.blake2b(joined, digest_size=12).hexdigest()
