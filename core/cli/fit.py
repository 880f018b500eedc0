"""``subsetlab fit``: train a model on a table of features and a table of choices."""

import argparse
import sys
from pathlib import Path

from subsetlab.core.atomic import replacing
from subsetlab.core.cli.progress import terminal_progress
from subsetlab.core.learners.learner_files import load_learner_files
from subsetlab.core.learners.registry import DEFAULT, LEARNERS
from subsetlab.core.models.fitting import fit_tables, require_separate_output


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
            progress=progress,
        )
    with replacing(options.out) as file:
        file.write(fitted.model)
    print(*fitted.notes, fitted.summary, f"Wrote {options.out}", sep="\n", file=sys.stderr)
    return 0
