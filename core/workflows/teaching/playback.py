"""One viewer's place in a race: play, pause, step and run ahead."""

import time

from subsetlab.core.workflows.teaching.race import MAX_GRIDS, Lap, Race

_LAPS_IN_HAND = 4  # trained ahead of the screen, so that a refit does not stall the play
_STEP_SECONDS = 0.5


class Playback:
    def __init__(self, race: Race) -> None:
        self.race = race
        self.at = 0
        self.target = 0
        self.playing = False

    @property
    def lap(self) -> Lap:
        return self.race.laps[self.at]

    @property
    def behind(self) -> bool:
        """Whether the laps asked for are still being trained."""
        return self.at < self.target

    @property
    def error(self) -> str | None:
        return self.race.job.error if self.race.job else None

    @property
    def moving(self) -> bool:
        return self.playing or self.behind

    def toggle(self) -> None:
        """Play, or pause."""
        if self.moving:
            self.pause()
        else:
            self.playing = True
            self.go_to(self.at + 1)

    def pause(self) -> None:
        self.playing = False
        self.go_to(self.at)

    def step(self, by: int) -> None:
        self.playing = False
        self.go_to((self.target if by > 0 else self.at) + by)

    def tick(self) -> None:
        """Time has passed."""
        if self.error:
            self.playing, self.target = False, self.at
        else:
            self.go_to(self.target + (self.playing and not self.behind))

    def go_to(self, lap: int) -> None:
        self.target = min(max(lap, 0), MAX_GRIDS)
        self.race.head_for(self.target + _LAPS_IN_HAND * self.playing)
        deadline = time.monotonic() + _STEP_SECONDS
        while self.race.reached == self.target - 1 and time.monotonic() < deadline:
            time.sleep(0.01)
        self.at = min(self.target, self.race.reached)
        self.playing &= self.at < MAX_GRIDS
