"""Writing files and folders so that a reader sees all of one or none of it."""

import hashlib
import json
import os
import shutil
import time
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from milsed.core.errors import MilsedError, NotText

PathLike = str | os.PathLike[str]

DRAFTS = ".milsed-*.tmp"
ABANDONED_AFTER = 3600  # seconds without a write


def hidden_sibling(path: Path, ending: str) -> Path:
    """A name that belongs to `path`, and that fits however long its own is."""
    return path.parent / f".milsed-{digest(path.name)}.{ending}"


def _new_draft(path: Path) -> Path:
    return hidden_sibling(path, f"{uuid.uuid4().hex}.tmp")


def clear_drafts(outputs: Iterable[PathLike]) -> None:
    """Remove what killed runs left of these outputs. No other run may be writing them."""
    owners = defaultdict(set)
    for path in (Path(os.path.realpath(output)) for output in outputs):
        owners[path.parent].add(hidden_sibling(path, "").name.split(".")[1])
    for folder, names in owners.items():
        for draft in list(folder.glob(DRAFTS)):
            if draft.name.split(".")[1] in names:
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)


def clear_abandoned_drafts(folder: Path) -> None:
    """Remove what killed runs left in a folder of files that other runs may be writing."""
    for draft in list(folder.glob(DRAFTS)):
        with suppress(OSError):  # another run was quicker
            if time.time() - draft.stat().st_mtime > ABANDONED_AFTER:
                draft.unlink()


def is_stream(path: PathLike) -> bool:
    """Whether this is a pipe, a device, or a file that the shell has opened."""
    if os.fspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/")):
        return True
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _opened(path: PathLike, mode: str) -> IO[Any]:
    return open(path, mode) if "b" in mode else open(path, mode, encoding="utf-8", newline="")


@contextmanager
def draft_file(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a hidden file that is to become `path`. It is removed if the writing fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _new_draft(path)
    try:
        with _opened(draft, mode) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


@contextmanager
def atomic_file(
    path: PathLike, mode: str = "w", publish: Callable[[Path, Path], object] = os.replace
) -> Iterator[IO[Any]]:
    """Open a file that takes the name `path` only once it is whole. Text is UTF-8."""
    if is_stream(path):  # it can't be renamed over
        with _opened(path, mode.replace("w", "a")) as file:
            yield file
        return
    if os.path.isdir(path):
        raise MilsedError(f"{path} is a folder, where the name of a file is expected")
    path = Path(os.path.realpath(path))
    with draft_file(path, mode) as file:
        yield file
    try:
        publish(Path(file.name), path)
    finally:
        Path(file.name).unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: PathLike, replacing: Iterable[Path] = ()) -> Iterator[Path]:
    """Fill a folder that then becomes `path`.

    If that exists, the files named in `replacing` are removed from it and the new ones move
    in, outermost first. Whatever else it holds stays.
    """
    path = Path(os.path.realpath(path))
    draft = _new_draft(path)
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            _move_in(draft, path, replacing)
        else:
            draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _move_in(draft: Path, folder: Path, replacing: Iterable[Path]) -> None:
    for name in replacing:
        if link := next((p for p in name.parents[::-1] if (folder / p).is_symlink()), None):
            (folder / link).unlink()  # what it leads to is not this folder's
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):  # not empty
            for inner in name.parents[:-1]:
                (folder / inner).rmdir()
    for new in sorted(draft.rglob("*"), key=lambda new: len(new.parts)):
        target = folder / new.relative_to(draft)
        target.mkdir(exist_ok=True) if new.is_dir() else shutil.move(new, target)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise NotText(f"{path} is not UTF-8 text; save it as UTF-8") from None


def write_json(path: PathLike, value: Any) -> None:
    with atomic_file(path) as file:
        json.dump(value, file, indent=1, ensure_ascii=False)
        file.write("\n")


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


def file_size(path: PathLike) -> int:
    """0 for one that can't be found, which whoever reads it will report."""
    try:
        return os.path.getsize(path)
    except OSError:
        return 0


def digest(*parts: str | bytes) -> str:
    joined = b"\0".join(
        p if isinstance(p, bytes) else p.encode(errors="surrogatepass") for p in parts
    )
    return hashlib.blake2b(joined, digest_size=12).hexdigest()


def file_sha256(path: PathLike) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_crc32(path: PathLike) -> int:
    checksum = 0
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
