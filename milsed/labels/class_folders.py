"""Tags that come from the folders that clips lie in, with no file of labels."""

import re
from collections.abc import Iterable

from milsed.core.errors import MilsedError
from milsed.core.progress import say
from milsed.core.storage import PathLike
from milsed.labels.labels import Labels
from milsed.labels.layout import plain
from milsed.labels.reading import read_labels

NO_CLASS = "_none"
_MAY_MEAN_NONE = re.compile("(background)?noise|background|silence|none|nothing|negatives?")


def folder_labels(audio: PathLike, names: Iterable[str]) -> Labels:
    """Tag each clip with its top folder's whole name. Those in ``_none`` get no tag."""
    tags = {name: {name.split("/")[0]} - {NO_CLASS} for name in names if "/" in name}
    if not tags:
        raise MilsedError(f"{audio} has no folder per class, so it needs a file of --labels")
    labels = read_labels(Labels(tags))
    for label in labels.classes:
        if _MAY_MEAN_NONE.fullmatch(plain(label)):
            say(
                f"The folder {label!r} is a class like any other. If its clips hold none of "
                f"the classes, rename it {NO_CLASS}"
            )
    return labels
