"""List the recipes, or print all of one's settings."""

from argparse import Namespace

import milsed
from milsed.cli.options import Add

SHARED = ["--set"]


def arguments(add: Add) -> None:
    add("recipe", nargs="?", metavar="NAME|FILE.toml")


def run(args: Namespace) -> None:
    from milsed.recipes import recipe_names

    if args.recipe is None:
        print("\n".join(recipe_names()))
    else:
        print(milsed.load_recipe(args.recipe, dict(args.set)).model_dump_json(indent=1))
