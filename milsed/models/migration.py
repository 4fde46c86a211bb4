"""From the manifests of earlier formats to today's. Fields that they lack have fitting defaults."""

from typing import Any

FORMAT_1_BACKBONE = "embedder.onnx"


def migrated(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["format"] == 1 and fields.get("recipe"):
        return fields | {"recipe": _with_backbone(fields["recipe"])}
    return fields


def _with_backbone(recipe: dict[str, Any]) -> dict[str, Any]:
    """Features of the kind "onnx" were a backbone that took the recipe's whole window."""
    features = recipe["features"]
    if features["kind"] == "embedding":
        first_stage = _with_backbone(features["recipe"])
        return recipe | {"features": features | {"recipe": first_stage}}
    if features["kind"] != "onnx":
        return recipe
    backbone = {
        "rate": features["rate"],
        "window": recipe["window"],
        "output": features["output"] or "0",
        "files": [FORMAT_1_BACKBONE],
    }
    return recipe | {"features": {"kind": "backbone"}, "backbone": backbone}
