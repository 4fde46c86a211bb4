"""The ``milsed`` command.

Exit status: 0 when all went well, 1 for an error, 2 for wrong usage, and 3 when the work
was finished but for some recordings, or parts of them, that could not be read.
"""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Sequence

from milsed.core.errors import MilsedError

INTERRUPTED = 130
RESUMING = {"demo", "train", "detect"}
# By the names that they are imported under; see the group "detect" in pyproject.toml.
NOT_IN_SMALL_INSTALL = {
    "huggingface_hub",
    "jams",
    "keras",
    "librosa",
    "matplotlib",
    "openpyxl",
    "pandas",
    "pescador",
    "platformdirs",
    "scipy",
    "sklearn",
    "tensorflow",
    "tf2onnx",
}


def main(argv: Sequence[str] | None = None) -> int:
    from milsed.cli.parser import build_parser

    atexit.register(gc.freeze)  # a last search for garbage would take an eighth of a short command
    arguments = build_parser().parse_args(argv)
    return guarded(lambda: arguments.run(arguments), resumes=arguments.command in RESUMING)


def guarded(work: Callable[[], int | None], *, resumes: bool = True) -> int:
    """Run a command or script, and turn what a user can cause into one line and a status."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")  # names stay exact under any locale
    try:
        return work() or 0
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (MilsedError, OSError) as error:
        print(f"milsed: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in NOT_IN_SMALL_INSTALL:
            raise
        lack = f"this needs more than the small install, such as {package}"
        print(f"milsed: {lack}; in milsed's clone, run: pip install .", file=sys.stderr)
        return 1
    except MemoryError as error:
        print(f"milsed: there is not enough memory. {error}".strip(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        hint = "; the same command goes on from here" if resumes else ""
        print(f"milsed: interrupted{hint}", file=sys.stderr)
        return INTERRUPTED
