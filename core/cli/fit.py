"""``subsetlab fit``: train a model on a table of features and a table of choices."""

import argparse
import sys
from functools import partial
from pathlib import Path

from subsetlab.core.atomic import replacing
from subsetlab.core.cli.progress import terminal_progress
from subsetlab.core.learners.learner_files import load_learner_files
from subsetlab.core.learners.registry import DEFAULT, LEARNERS
from subsetlab.core.models.fitting import fit_tables, require_separate_output
from subsetlab.core.tables.table import ROLES, ReadOptions

_DECIMALS = {"point": ".", "comma": ","}
_LABELS = {
    "decimal": "--decimal point or --decimal comma",
    "sheet": "--sheet NAME",
    "column": "--column ROLE=NAME, as in --column trial=round",
    "keep": "--keep COLUMN",
    "ignore": "--ignore COLUMN",
    "keep_participants": "--keep-participants",
}


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def add_learner_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--learner-file",
        type=user_path,
        action="append",
        default=[],
        metavar="FILE",
        help="a Python file of your own learners; may be given again",
    )


def add_read_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "when a table is ambiguous (all but the first may be repeated)"
    )
    group.add_argument("--decimal", choices=_DECIMALS, help="the decimal mark, as in 1.200")
    add = partial(group.add_argument, action="append", default=[])
    add("--sheet", metavar="NAME", help="the sheet of a workbook to read")
    add("--column", type=_role, metavar="ROLE=NAME", help=f"which column is {', '.join(ROLES)}")
    add("--keep", metavar="COLUMN", help="a column that is a feature, whatever it looks like")
    add("--ignore", metavar="COLUMN", help="a column to leave out")


def read_options(options: argparse.Namespace) -> ReadOptions:
    decimal, column = _DECIMALS.get(options.decimal, ""), dict(options.column)
    return ReadOptions(decimal, options.sheet, column, options.keep, options.ignore, _LABELS)


def _role(text: str) -> tuple[str, str]:
    role, _, name = text.partition("=")
    if role not in ROLES or not name:
        raise argparse.ArgumentTypeError(f"write ROLE=NAME, with one of {', '.join(ROLES)}")
    return role, name


def configure(parser: argparse.ArgumentParser) -> None:
    files = {
        "--features": ("TABLE", "CSV or a workbook: the column item, then numbers or categories"),
        "--choices": ("TABLE", "the columns trial, item, selected, and optionally participant"),
        "--out": ("MODEL", "the model file to write"),
    }
    for flag, (metavar, text) in files.items():
        parser.add_argument(flag, type=user_path, required=True, metavar=metavar, help=text)
    parser.add_argument(
        "--learner",
        metavar="NAME",
        help=f"{', '.join(LEARNERS)} (default: the first in --learner-file, or else {DEFAULT})",
    )
    add_learner_files(parser)
    parser.add_argument(
        "--C", type=float, metavar="C", help="how closely to fit the choices (default: automatic)"
    )
    parser.add_argument(
        "--participant", metavar="NAME", help="use only this person's trials (default: everyone's)"
    )
    parser.add_argument(
        "--keep-participants",
        action="store_true",
        help="save each one's id and own taste, from which their picks can be worked out",
    )
    add_read_options(parser)


def run(options: argparse.Namespace) -> int:
    require_separate_output(options.out, [options.features, options.choices, *options.learner_file])
    own = load_learner_files(options.learner_file)
    with terminal_progress() as progress:
        fitted = fit_tables(
            options.features,
            options.choices,
            learner=options.learner or (own[0] if options.learner_file else DEFAULT),
            C=options.C,
            participant=options.participant,
            keep_participants=options.keep_participants,
            options=read_options(options),
            progress=progress,
        )
    with replacing(options.out) as file:
        file.write(fitted.model)
    print(*fitted.notes, fitted.summary, f"Wrote {options.out}", sep="\n", file=sys.stderr)
    return 0
