"""``subsetlab prepare``: fetch and compute everything ahead, and say what is ready."""

import argparse
from contextlib import closing
from pathlib import Path

from subsetlab.core.cli.progress import terminal_progress
from subsetlab.core.errors import SubsetLabError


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
    from subsetlab.core.teaching.preparing import needs
    from subsetlab.core.teaching.resources import shared_resources

    folder = workspace.starting_folder(options.project, options.images)
    with terminal_progress() as progress:
        project = workspace.set_up(folder, options.images, progress)
    missing = []
    with closing(project):
        for need in needs(shared_resources(), project, options.words):
            try:
                with terminal_progress() as progress:
                    state, detail = "ready", need.meet(progress)
            except (SubsetLabError, OSError) as error:
                state, detail = "NOT READY", str(error)
                missing.append(need)
            print(f"{state:<10} {need.title:<12} {detail}", flush=True)
    names = ", ".join(need.title for need in missing)
    if not missing:
        print("\nThis machine is ready to run offline.")
    elif any(need.essential for need in missing):
        print(f"\nThis machine is not ready to run offline. Still missing: {names}.")
    else:
        print("\nThe lesson, the race and the solver are ready to run offline, on the drawn faces.")
        print(f"Not ready: {names}. Run this again when that is mended; finished work is kept.")
    return 1 if missing else 0
