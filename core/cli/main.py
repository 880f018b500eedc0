"""The ``subsetlab`` command: finds the subcommand and turns errors into one line."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from subsetlab import __version__
from subsetlab.core.errors import SubsetLabError

# Each is a module here, with ``configure(parser)`` and ``run(options) -> int``.
COMMANDS = {
    "prepare": "fetch and compute everything needed to run offline",
    "fit": "train a model on a table of features and a table of choices",
    "predict": "apply a saved model to a folder of images or a table",
    "leaderboard": "run a folder of students' learner files, and rank them",
    "labels": "write a project's labels as a table or as folders, or read labels in",
    "reproduce": "regenerate the tables and figures of a study",
}


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words and words[0] in COMMANDS:
        name = words.pop(0)
        parser = argparse.ArgumentParser(prog=f"subsetlab {name}", description=COMMANDS[name])
    else:
        name, parser = "serve", _app_parser()
    parser.allow_abbrev = False  # or a later flag could break someone's shortened one
    command = import_module(f"subsetlab.core.cli.{name}")
    command.configure(parser)
    options = parser.parse_args(words)
    try:
        return int(command.run(options))
    except (SubsetLabError, OSError) as error:
        print(f"subsetlab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _app_parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  subsetlab {name:<12} {text}" for name, text in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="subsetlab",
        description="Open the Subset Lab app.",
        epilog=f"other commands:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"subsetlab {__version__}")
    return parser
