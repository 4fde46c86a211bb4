"""The command line's arguments."""

import argparse
import importlib
from typing import NoReturn

import milsed
from milsed.cli.options import SHARED

# In the order of the work.
COMMANDS = ["demo", "check", "train", "find", "detect", "report", "evaluate", "calibrate"]
COMMANDS += ["summarise", "clips", "ensemble", "embed", "export", "recipes"]


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def build_parser() -> Parser:
    parser = Parser(
        prog="milsed",
        description="Learn when sounds happen from clips tagged with what is in them.",
    )
    parser.add_argument("--version", action="version", version=f"milsed {milsed.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"milsed.cli.commands.{name}")
        summary = (module.__doc__ or "").rstrip(".")
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=module.run)
        for option in module.SHARED:
            command.add_argument(option, **SHARED[option])
        module.arguments(command.add_argument)
    return parser
