"""A class in real browser pages: the wait for the next grid, alone, together and all at once."""

import argparse
import random
import time
from statistics import median

import numpy as np
from classroom_rig import Rig, rig, verdict
from common import print_table

from support.classroom import flip

EVERY_SECONDS = 5
ALONE_EVERY_SECONDS = 1.0  # the same number of grids, with less idling between them
SETTLE_SECONDS = 7  # for every phone to hear of a switch


def steady(room: Rig, pages: list, grids: int, every: float) -> list[int]:
    """Each student starts at a random moment and wavers a little, so submits do collide."""
    rng, start = random.Random(0), time.time() + 3
    phases = [rng.uniform(0, every) for _ in pages]
    times = [
        [start + phase + every * (grid + rng.uniform(-0.1, 0.1)) for grid in range(grids)]
        for phase in phases
    ]
    return [wait for waits in room.answer(pages, times) for wait in waits]


def last_served(room: Rig, pages: list, bursts: int) -> float:
    """The median, over the bursts, of the longest wait."""
    longest = []
    for _ in range(bursts):
        moment = time.time() + 1.5
        longest.append(max(waits[0] for waits in room.answer(pages, [[moment]] * len(pages))))
    return median(longest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=30)
    parser.add_argument("--seconds", type=int, default=180)
    parser.add_argument("--bursts", type=int, default=3)
    options = parser.parse_args()
    grids, count = max(1, options.seconds // EVERY_SECONDS), options.students
    with rig() as room:
        alone = steady(room, room.admit(1), grids, ALONE_EVERY_SECONDS)
        pages = room.admit(count)
        cpu = room.cpu_seconds()
        together = steady(room, pages, grids, EVERY_SECONDS)
        cpu = room.cpu_seconds() - cpu
        training_on = last_served(room, pages, options.bursts)
        flip(room.board, "Training")
        time.sleep(SETTLE_SECONDS)
        training_off = last_served(room, pages, options.bursts)
        given, lost, crossed = room.audit()

    one, many = np.percentile(alone, 95), np.percentile(together, 95)
    print_table(
        ("what", "target", "measured", "met"),
        [
            (
                f"{count} students, each every {EVERY_SECONDS} s for {options.seconds} s: p95",
                "≤ 3× one student's",
                f"{many:.0f} ms against {one:.0f} ms: {many / one:.2f}×",
                verdict(many <= 3 * one),
            ),
            (
                f"all {count} at once: the last served",
                "≤ 2× training off",
                f"{training_on:.0f} ms against {training_off:.0f} ms: "
                f"{training_on / training_off:.2f}×",
                verdict(training_on <= 2 * training_off),
            ),
            (
                f"of all {given:,} submits: lost, crossed",
                "0, 0",
                f"{lost}, {crossed}",
                verdict(lost == crossed == 0),
            ),
        ],
    )
    print(
        f"Median wait: {median(alone):.0f} ms alone, {median(together):.0f} ms together. Server "
        f"CPU, with the live board: {1000 * cpu / len(together):.0f} ms a submit."
    )


if __name__ == "__main__":
    main()
