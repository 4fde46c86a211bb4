"""Recipes: everything that sets one system apart from another, as validated data."""

from milsed.recipes.loading import load_recipe, recipe_names
from milsed.recipes.schema import Recipe

__all__ = ["Recipe", "load_recipe", "recipe_names"]
