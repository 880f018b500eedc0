"""``subsetlab prepare``: fetch and compute everything ahead, and say what is ready."""

import argparse
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from subsetlab.core.cli.progress import terminal_progress

if TYPE_CHECKING:
    from subsetlab.core.teaching.preparing import Check


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--images", type=Path, metavar="PATH", help="a folder or archive of images to prepare too")
    add(
        "--project", type=Path, metavar="PATH", help="a project to prepare (default: the last used)"
    )
    add("--words", action="store_true", help="also fetch what any typed word needs (1.1 GB)")
    parser.epilog = "The exit status is 0 when everything is ready, and 1 when anything is not."


def run(options: argparse.Namespace) -> int:
    # Slow, and not needed for --help.
    from subsetlab.core.labelling import workspace
    from subsetlab.core.teaching import preparing
    from subsetlab.core.teaching.resources import shared_resources

    folder = workspace.starting_folder(options.project, options.images)
    with terminal_progress() as progress:
        project = workspace.set_up(folder, options.images, progress)
    checks = []
    with closing(project):
        for need in preparing.needs(shared_resources(), project, options.words):
            with terminal_progress() as progress:
                checks.append(preparing.check(need, progress))
            state = "ready" if checks[-1].ready else "NOT READY"
            print(f"{state:<10} {need.title:<12} {checks[-1].detail}", flush=True)
    print(f"\n{_verdict(checks)}")
    return 0 if all(check.ready for check in checks) else 1


def _verdict(checks: Sequence["Check"]) -> str:
    missing = [check.need for check in checks if not check.ready]
    names = ", ".join(need.title for need in missing)
    if not missing:
        return "This machine is ready to run offline."
    if any(need.essential for need in missing):
        return f"This machine is not ready to run offline. Still missing: {names}."
    return (
        "The lesson, the race and the solver are ready to run offline, on the drawn faces.\n"
        f"Not ready: {names}. Run this again when that is mended; finished work is kept."
    )
