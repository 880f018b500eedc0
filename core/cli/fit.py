"""``subsetlab fit``: train a model on a table of features and a table of choices."""

import argparse
import sys
from pathlib import Path

from subsetlab.core.learners.live import LEARNERS
from subsetlab.core.storage.atomic import replacing
from subsetlab.core.workflows.fitting import fit_tables, require_separate_output


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def configure(parser: argparse.ArgumentParser) -> None:
    files = {
        "--features": ("CSV", "the column item, then numeric columns"),
        "--choices": ("CSV", "the columns trial, item, selected, and optionally participant"),
        "--out": ("MODEL", "the model file to write"),
    }
    for flag, (metavar, text) in files.items():
        parser.add_argument(flag, type=user_path, required=True, metavar=metavar, help=text)
    parser.add_argument(
        "--learner",
        choices=LEARNERS,
        default="automatic",
        help="default: automatic, the simplest model that the choices support",
    )
    parser.add_argument(
        "--C", type=float, metavar="C", help="how closely to fit the choices (default: automatic)"
    )
    parser.add_argument(
        "--participant", metavar="NAME", help="use only this person's trials (default: everyone's)"
    )


def run(options: argparse.Namespace) -> int:
    require_separate_output(options.out, [options.features, options.choices])
    fitted = fit_tables(
        options.features,
        options.choices,
        learner=options.learner,
        C=options.C,
        participant=options.participant,
    )
    with replacing(options.out) as file:
        file.write(fitted.model)
    print(*fitted.notes, fitted.summary, f"Wrote {options.out}", sep="\n", file=sys.stderr)
    return 0
