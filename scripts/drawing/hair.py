"""Hair and headwear, laid on the skull in degrees round from the nose and up from the ears."""

from collections.abc import Sequence

import numpy as np

from drawing.cast import Person
from drawing.clay import Clay, X, Y, Z
from subsetlab.core.types import FloatArray

SKULL_CENTRE = np.array([0, 0.2, -0.02])
AROUND = np.degrees(np.abs(np.arctan2(X, Z)))
_HAIRLINE = (
    (0, 30, 48, 62, 72, 80, 88, 102, 118, 180),
    (0.78, 0.76, 0.62, 0.3, 0.0, 0.0, 0.2, 0.14, -0.4, -0.62),
)


def skull_radii(person: Person) -> FloatArray:
    return np.array([0.92 * person.width, 0.95, 0.95])


class Barber:
    def __init__(self, person: Person) -> None:
        self.radii = skull_radii(person)
        self.style = person.style
        self.hair = Clay()
        self.headwear: Clay | None = None

    def parts(self) -> dict[str, Clay]:
        getattr(self, "_" + self.style.replace(" ", "_"))()
        worn = {} if self.headwear is None else {"trim": self.headwear.softened()}
        return {"hair": self.hair.softened(), **worn}

    def _spot(self, around: float, up: float, lift: float = 0.04) -> FloatArray:
        turn, rise = np.radians([around, up])
        way = np.array([np.sin(turn) * np.cos(rise), np.sin(rise), np.cos(turn) * np.cos(rise)])
        return SKULL_CENTRE + way * (self.radii + lift)

    def _lock(self, spots: Sequence[Sequence[float]], radii: Sequence[float]) -> None:
        self.hair.roll([self._spot(*spot) for spot in spots], radii)

    def _cap(self, thickness: float = 0.08) -> None:
        self.hair.add(SKULL_CENTRE, self.radii + thickness)
        self.hair.keep(0.7 * (np.interp(AROUND, *_HAIRLINE) - Y).astype(np.float32), 0.08)

    def _scatter(self, count: int, lowest: float = 0.08) -> list[tuple[float, float]]:
        """Evenly spread spots inside the hairline."""
        turns = (np.arange(count) * 137.508 + 180) % 360 - 180
        rises = np.degrees(np.arcsin(1 - 2 * (np.arange(count) + 0.5) / count))
        return [
            (turn, rise)
            for turn, rise in zip(turns, rises, strict=True)
            if self._spot(turn, rise)[1] > np.interp(abs(turn), *_HAIRLINE) + lowest
        ]

    def _bald(self) -> None:
        pass

    def _cropped(self) -> None:
        self._cap(0.06)
        for around, up in self._scatter(900, 0.1):
            lift = np.interp(up, (10, 50), (0.0, 0.13))
            self.hair.add(self._spot(around, up, lift), 0.085)

    def _receding(self) -> None:
        for side in (-1, 1):
            for up in (8, 19, 30):
                spots = [(side * around, up - drop, 0) for around, drop in _ROUND_THE_BACK]
                self._lock(spots, (0.06, 0.15, 0.15, 0.13))

    def _swept(self) -> None:
        self._cap()
        for back, up in ((0, 44), (14, 57), (38, 66), (75, 68), (110, 60)):
            path = [(-42 - back * 0.8, 44 + back / 12, 0), (-12 - back, up + 5, 0.12)]
            crown = self._spot(*path[0]), self._spot(*path[1])
            fall = self._spot(32 + back, up - 3, 0.12), self._spot(66 + back * 0.7, up - 26, 0.05)
            self.hair.roll([*crown, *fall], (0.12, 0.22, 0.2, 0.06))
        for back in (0, 16, 32):
            self._lock([(-50 - back, 42, 0), (-66 - back, 30), (-80 - back, 10)], (0.1, 0.14, 0.06))

    def _quiff(self) -> None:
        self._cap(0.06)
        for x in (-0.52, -0.27, 0, 0.27, 0.52):
            drop = 0.55 * x**2
            path = [
                (x * 0.9, 0.84 - drop / 2, 0.66 - drop),
                (x + 0.06, 1.2 - drop, 0.56 - drop),
                (x + 0.1, 1.2 - drop, 0.0),
                (x, 0.9 - drop, -0.6),
            ]
            self.hair.roll(path, (0.12, 0.23, 0.2, 0.12))

    def _fringe(self) -> None:
        self._cap(0.1)
        for around in range(-170, 190, 20):
            end = np.interp(abs(around), (0, 40, 75, 100, 180), (33, 31, 8, 8, -25))
            spots = [(around - 25, 86, 0.06), (around - 10, (86 + end) / 2, 0.11), (around, end)]
            self._lock(spots, (0.1, 0.19, 0.06))

    def _curls(self) -> None:
        self._cap()
        for index, (around, up) in enumerate(self._scatter(170, 0.14)):
            lift = 0.04 + 0.16 * max(up, 0) / 90 + 0.03 * (index % 3)
            self.hair.add(self._spot(around, up, lift), 0.15 + 0.02 * (index % 2))

    def _afro(self) -> None:
        self._cap()
        self.hair.add((0, 0.5, -0.36), (1.14, 0.92, 0.92))
        for around, up in self._scatter(260, 0.12):
            depth = np.interp(abs(around), (0, 60, 100), (30, 22, 0))
            lift = np.interp(up - depth, (-20, 5, 30), (0.25, 0.08 + 0.2 * (depth < 12), 0.29))
            self.hair.add(self._spot(around, up, lift), 0.19, 0.03)

    def _parted(self, length: float, parting: float, wave: float = 0, tuck: float = 0.9) -> None:
        self._cap()
        for side in (-1, 1):
            for share in np.linspace(0, 1, 8):
                along = np.radians(46 + 85 * share)
                root = SKULL_CENTRE + self.radii * (parting, np.sin(along), np.cos(along))
                around = side * (72 + 100 * share)
                bend = side * (42 + 125 * share) + 25 * parting
                temple = self._spot(around, 6, 0.1)
                path = [root, self._spot(bend, 38 + 14 * np.sin(np.pi * share), 0.1), temple]
                for step, (y, out) in enumerate(((0.33, 1.02), (0.67, 1.0), (1, tuck))):
                    swell = out + wave * (-1) ** step
                    path.append(
                        temple * (swell, 0, swell) + (0, 0.3 - y * (length + 0.3), -0.1 * y)
                    )
                self.hair.roll(path, (0.13, 0.2, 0.2, 0.21, 0.2, 0.12))

    def _bob(self) -> None:
        self._parted(0.85, -0.25, tuck=0.82)

    def _long(self) -> None:
        self._parted(1.65, 0.0)

    def _waves(self) -> None:
        self._parted(1.4, 0.22, wave=0.07, tuck=1.0)

    def _locs(self) -> None:
        self._cap(0.05)
        for side in (-1, 1):
            for index, around in enumerate(range(70, 180, 11)):
                spots = [(side * (4 + index * 14), 48 + 30 * np.sin(index / 3.2), 0.05)]
                spots += [(side * (around - 24), 44, 0.17), (side * (around + 4), 10, 0.17)]
                path = [self._spot(*spot) for spot in spots]
                path.append(path[-1] * (1.04, 0, 1) + (0, -0.35 - 0.14 * (index % 3), -0.08))
                self.hair.roll(path, (0.1, 0.115, 0.105, 0.095))

    def _gathered(self, knots: Sequence[tuple[float, float]], size: float) -> None:
        self._cap(0.07)
        for side in (-1, 1):
            for back in range(4):
                spots = [(side * 3, 44 + 13 * back, 0), (side * (42 + 14 * back), 37 + 9 * back)]
                self._lock([*spots, (side * (88 + 10 * back), 12 + 9 * back, 0)], (0.1, 0.16, 0.1))
        for around, up in knots:
            self.hair.add(self._spot(around, up, 0.25), (size, 0.88 * size, size))

    def _bun(self) -> None:
        self._gathered([(180, 62)], 0.4)

    def _twin_buns(self) -> None:
        self._gathered([(-100, 50), (100, 50)], 0.38)

    def _beanie(self) -> None:
        self._cap(0.05)
        hat = Clay().add((0, 0.45, -0.06), self.radii + np.array([0.08, 0.03, 0.06]))
        hat.distance += 0.008 * np.cos(np.radians(AROUND) * 26).astype(np.float32)
        hat.keep(0.6 + 0.24 * Z - Y)
        for height, radius in ((0.6, 0.86), (0.72, 0.84)):
            hat.ring((0, height, -0.04), radius, 0.15, tilt=-0.24)
        self.headwear = hat

    def _scarf(self) -> None:
        scarf = Clay().add((0, 0.18, -0.04), self.radii + np.array([0.17, 0.18, 0.12]))
        scarf.add((0, -0.55, -0.02), (0.9, 0.85, 0.85), 0.2)
        opening = 0.8 * (np.hypot(X / 0.76, (Y + 0.14) / 0.9) - 1)
        scarf.keep(np.minimum(-opening, Z), 0.1)
        self.headwear = scarf


_ROUND_THE_BACK = ((68, 4), (95, 0), (135, 10), (178, 20))
