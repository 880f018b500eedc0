"""``subsetlab reproduce``: run a study and write its tables and figures."""

import argparse
import sys
from pathlib import Path

from subsetlab.core.cli.progress import terminal_progress
from subsetlab.core.reproduce.report import PAGE, number_formats
from subsetlab.core.reproduce.studies import STUDIES, run_study


def configure(parser: argparse.ArgumentParser) -> None:
    studies = parser.add_subparsers(dest="study", required=True, title="studies")
    for key, study in STUDIES.items():
        options = studies.add_parser(
            key, help=study.summary, description=study.summary, allow_abbrev=False
        )
        options.add_argument(
            f"--{study.option}",
            dest="data",
            type=Path,
            required=study.option == "data",
            metavar="DIR" if study.option == "data" else "PATH",
            help=study.data_help,
        )
        options.add_argument(
            "--out",
            type=Path,
            default=Path("results", key),
            metavar="DIR",
            help="where to write; a stopped run resumes from here (default: %(default)s)",
        )
        options.add_argument(
            "--seed", type=int, default=0, metavar="N", help="fixes every random draw (default: 0)"
        )
        options.add_argument(
            "--quick", action="store_true", help="a small version, in under a minute"
        )
        options.add_argument(
            "--jobs", type=_positive, metavar="N", help="processes to use (default: one per core)"
        )


def run(options: argparse.Namespace) -> int:
    out = options.out.expanduser()
    try:
        with terminal_progress() as progress:
            report = run_study(
                options.study,
                options.data,
                out,
                seed=options.seed,
                quick=options.quick,
                n_jobs=options.jobs or -1,
                progress=progress,
            )
    except KeyboardInterrupt:
        print("Stopped. The same command resumes from here.", file=sys.stderr)
        raise
    headline = next(iter(report.tables.values()))
    table = headline.frame.to_string(
        index=False, na_rep="", formatters=number_formats(headline.frame)
    )
    print(report.title, headline.title, table, *report.credits, sep="\n\n")
    print(f"\nEvery table and figure: {out / PAGE}")
    return 0


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)
