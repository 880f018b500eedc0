"""An hour of a class's submits, as fast as real pages send them, with the board open."""

import argparse
import time

from classroom_rig import rig, verdict
from common import print_table

GRIDS_A_MINUTE = 12
STAGES = 12
LEVEL = 0.05  # "levels off": it grows by less than this share in the second half


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=30)
    parser.add_argument("--minutes", type=int, default=60, help="of the class's time")
    options = parser.parse_args()
    grids = max(1, options.minutes * GRIDS_A_MINUTE // STAGES)
    with rig() as room:
        pages = room.admit(options.students)
        began, megabytes = time.monotonic(), [room.process.memory_info().rss / 2**20]
        for _ in range(STAGES):
            room.answer(pages, [[0] * grids] * len(pages))
            megabytes.append(room.process.memory_info().rss / 2**20)
        seconds = time.monotonic() - began
        given, lost, crossed = room.audit()

    minutes = [f"{stage * grids / GRIDS_A_MINUTE:.3g}" for stage in range(STAGES + 1)]
    print_table(("class minute", *minutes), [("server, MB", *(f"{mb:.0f}" for mb in megabytes))])
    first, both = max(megabytes[: STAGES // 2 + 1]), max(megabytes)
    print_table(
        ("what", "target", "measured", "met"),
        [
            (
                f"peak memory over {given:,} submits, sent in {seconds:.0f} s",
                f"levels off (under {LEVEL:.0%} more in the second half)",
                f"{first:.0f} MB, then {both:.0f} MB: {both / first - 1:+.1%}",
                verdict(both < (1 + LEVEL) * first),
            ),
            ("lost, crossed", "0, 0", f"{lost}, {crossed}", verdict(lost == crossed == 0)),
        ],
    )


if __name__ == "__main__":
    main()
