"""From the manifests of earlier formats to today's. Fields that they lack have fitting defaults."""

from pathlib import Path
from typing import Any

from milsed.core.runtime import Runtime

FORMAT_1_BACKBONE = "embedder.onnx"


def migrated(fields: dict[str, Any], folder: Path) -> dict[str, Any]:
    if fields["format"] == 1 and fields.get("recipe"):
        return fields | {"recipe": _with_backbone(fields["recipe"], folder)}
    return fields


def _with_backbone(recipe: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Features of the kind "onnx" were a backbone that took the recipe's whole window."""
    features = recipe["features"]
    if features["kind"] == "embedding":
        first_stage = _with_backbone(features["recipe"], folder / "embedder")
        return recipe | {"features": features | {"recipe": first_stage}}
    if features["kind"] != "onnx":
        return recipe
    backbone = {
        "rate": features["rate"],
        "window": recipe["window"],
        "output": features["output"] or Runtime(folder / FORMAT_1_BACKBONE).output_names()[0],
        "files": [FORMAT_1_BACKBONE],
    }
    return recipe | {"features": {"kind": "backbone"}, "backbone": backbone}
