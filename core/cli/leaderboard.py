"""``subsetlab leaderboard``: run a folder of students' learner files, and rank them."""

import argparse
import secrets
import sys

from subsetlab.core.cli.fit import user_path
from subsetlab.core.cli.progress import terminal_progress
from subsetlab.core.errors import InputError
from subsetlab.core.models.fitting import require_separate_output
from subsetlab.core.teaching.leaderboard import SECONDS, Row, handed_in, score_files, write_results
from subsetlab.core.teaching.leaderboard_tasks import RULES, Task, choice_tasks, rule_tasks
from subsetlab.core.types import Progress
from subsetlab.core.wording import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Each file is run as a program, with your rights. Read the files first."
    add = parser.add_argument
    add("folder", type=user_path, metavar="FOLDER", help="a Python file from each student")
    add("--out", type=user_path, required=True, metavar="FILE", help="the CSV file to write")
    add("--seconds", type=float, default=SECONDS, help=f"for each file (default: {SECONDS:g})")
    add("--rules", type=int, metavar="N", help=f"how many rules to draw (default: {RULES})")
    add("--seed", type=int, help="repeat an earlier run's rules and grids (default: new ones)")
    add("--choices", type=user_path, metavar="TABLE", help="score on a class's picks, not on rules")
    add("--images", type=user_path, metavar="PATH", help="their pictures, if not the drawn faces")


def run(options: argparse.Namespace) -> int:
    files = handed_in(options.folder)
    require_separate_output(options.out, [*files.values(), *filter(None, [options.choices])])
    with terminal_progress() as progress:
        tasks, scored_on = _tasks(options, progress)
        rows = score_files(files, tasks, scored_on, options.seconds, progress=progress)
    print(f"F1 ± standard error, on {scored_on}", *map(_summary, rows), sep="\n", file=sys.stderr)
    write_results(rows, options.out)
    print(f"Wrote {options.out}. To project it: Teach → Show a leaderboard.", file=sys.stderr)
    return 0


def _tasks(options: argparse.Namespace, progress: Progress) -> tuple[list[Task], str]:
    """The tasks, and a few words that say what they are."""
    progress(0.0, "Preparing the grids")
    if options.choices:
        if options.seed is not None or options.rules is not None:
            raise InputError("--seed and --rules draw rules, so they do not go with --choices.")
        tasks = choice_tasks(options.choices, options.images, progress)
        return tasks, f"the picks of {counted(len(tasks), 'participant')}"
    if options.images:
        raise InputError("--images goes with --choices. Rules are about the drawn faces.")
    seed = secrets.randbelow(10**12) if options.seed is None else options.seed
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    tasks = rule_tasks(seed, RULES if options.rules is None else options.rules)
    return tasks, f"{len(tasks)} simulated users, seed {seed}"


def _summary(row: Row) -> str:
    if row.f1 is None:
        return f"{'failed':>19}  {row.file}: {row.error}"
    score = f"{row.f1:.3f}" + ("" if row.f1_se is None else f" ± {row.f1_se:.3f}")
    name = f"{row.learner} ({row.file})" if row.file else row.learner
    return f"{row.rank or 'mark':>4}  {score:<13}  {name} {row.note}".rstrip()
