"""Recipes from presets and TOML files, with changes on top."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from milsed.core.errors import MilsedError
from milsed.core.storage import PathLike, read_text
from milsed.recipes.registry import BUILT_IN_POOLINGS, OWN_POOLINGS, unknown
from milsed.recipes.schema import Recipe

PRESETS = Path(__file__).with_name("presets")
Fields = dict[str, Any]


def recipe_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def load_recipe(recipe: PathLike | Recipe, settings: Mapping[str, Any] | None = None) -> Recipe:
    """Load a preset by name or a TOML file, and change the fields named in `settings`.

    Examples
    --------
    >>> load_recipe("crnn-b", {"encoder.gru_layers": 1}).encoder.gru_layers
    1
    """
    fields = recipe.model_dump() if isinstance(recipe, Recipe) else _read(recipe, Path(), ())
    for key, value in (settings or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        fields = _changed(fields, _expanded(value, Path(), ()))
    try:
        loaded = Recipe.model_validate(fields)
    except ValidationError as error:
        raise MilsedError(f"recipe {fields['name']}: {first_problem(error)}") from None
    if loaded.pooling not in (*BUILT_IN_POOLINGS, *OWN_POOLINGS):
        raise MilsedError(f"recipe {loaded.name}: pooling: {unknown('pooling', loaded.pooling)}")
    return loaded


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    reason = "no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
    return ": ".join(filter(None, [".".join(map(str, problem["loc"])), reason]))


def _read(name: PathLike, folder: Path, within: tuple[Path, ...]) -> Fields:
    path = PRESETS / f"{name}.toml" if name in recipe_names() else folder / name
    if not path.is_file():
        raise MilsedError(f"{name} is neither a file nor one of {', '.join(recipe_names())}")
    if path.resolve() in within:
        raise MilsedError(f"{path} is based on itself")
    try:
        fields = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise MilsedError(f"{path}: {error}") from None
    except RecursionError:
        raise MilsedError(f"{path} is nested too deeply") from None
    within = (*within, path.resolve())
    base = _read(str(fields.pop("base")), path.parent, within) if "base" in fields else {}
    return _changed(base, {"name": path.stem} | _expanded(fields, path.parent, within))


def _expanded(fields: Fields, folder: Path, within: tuple[Path, ...]) -> Fields:
    """Read the recipe that the features take their embeddings from, if they name one."""
    features = fields.get("features")
    if not isinstance(features, dict):
        return fields
    if isinstance(features.get("recipe"), str):
        features = features | {"recipe": _read(features["recipe"], folder, within)}
    return fields | {"features": features}


def _changed(base: Fields, changes: Fields) -> Fields:
    """Whatever is set is no longer left to the planner."""

    def is_set(key: str) -> bool:
        section, _, name = key.partition(".")
        if not isinstance(change := changes.get(section), dict):
            return section in changes
        kind = (base.get(section) or {}).get("kind")
        return name in change or change.get("kind", kind) != kind

    planned = [key for key in base.get("planned", ()) if not is_set(key)]
    return _merged(base | {"planned": planned}, changes)


def _merged(base: Fields, changes: Fields) -> Fields:
    if changes.get("kind", base.get("kind")) != base.get("kind"):
        return changes  # another kind has other fields
    merged = base | changes
    for key, change in changes.items():
        if isinstance(change, dict) and isinstance(base.get(key), dict):
            merged[key] = _merged(base[key], change)
    return merged
