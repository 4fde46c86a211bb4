"""How fast each form of a two-stage model searches, beside its backbone alone.

The backbone embeds windows that do not overlap. Loading the models is not timed.
"""

import tempfile
import time
from pathlib import Path

import milsed
from milsed.backbones import EmbeddingCache
from milsed.cli.parser import Parser
from milsed.features.embeddings import stored_backbone
from milsed.models import load_model
from milsed.studies import run_script


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("recording")
    args = parser.parse_args()
    both, small = load_model(args.model), milsed.load(args.model / "small")
    backbone = stored_backbone(both.recipe, both.folder)
    with tempfile.TemporaryDirectory() as cache:
        store = EmbeddingCache(backbone, backbone.window, Path(cache))
        for name, search in {
            "backbone": lambda: store.embeddings([args.recording]),
            "two stages": lambda: both.detect(args.recording),
            "small": lambda: small.detect(args.recording),
        }.items():
            start = time.perf_counter()
            search()
            print(f"{name}: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    run_script(main)
