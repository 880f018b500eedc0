"""``subsetlab predict``: apply a model file to a folder of images or a table of features."""

import argparse
import sys
from functools import partial

from subsetlab.core.atomic import replacing
from subsetlab.core.cli.fit import add_learner_files, add_read_options, read_options, user_path
from subsetlab.core.cli.progress import terminal_progress
from subsetlab.core.learners.learner_files import load_learner_files
from subsetlab.core.models.fitting import require_separate_output
from subsetlab.core.models.predicting import predict_path


def configure(parser: argparse.ArgumentParser) -> None:
    add_path = partial(parser.add_argument, type=user_path)
    add_path("model", metavar="MODEL", help="a model from the app or from subsetlab fit")
    items = "images (a folder, an archive or one file), or a table with the model's columns"
    add_path("items", metavar="FOLDER|FEATURES.csv", help=items)
    add_path("--sets", metavar="CSV", help="the columns trial, item: predict each trial")
    add_path("--out", required=True, metavar="CSV", help="gets item, score, selected")
    add_learner_files(parser)
    add_read_options(parser)


def run(options: argparse.Namespace) -> int:
    require_separate_output(options.out, options.learner_file)
    load_learner_files(options.learner_file)
    with terminal_progress() as progress:
        result = predict_path(
            options.model, options.items, options.sets, options.out, progress, read_options(options)
        )
    with replacing(options.out) as file:
        file.write(result.csv())
    skipped = [f"Skipped {rejected.name}: {rejected.cause}" for rejected in result.rejected]
    lines = [*skipped, *result.notes, result.summary, f"Wrote {options.out}"]
    print(*lines, sep="\n", file=sys.stderr)
    return 0
