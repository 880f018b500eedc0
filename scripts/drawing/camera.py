"""What a camera sees of a posed figure: for each pixel, the surface and how open it is to light."""

from dataclasses import dataclass

import numpy as np

from drawing.clay import Clay
from subsetlab.core.types import BoolArray, FloatArray

# Degrees of turn and of lift. As in the CMU photographs, left is the sitter's own left.
POSES = {"straight": (0, 0), "left": (42, 0), "right": (-42, 0), "up": (0, 35)}
HALF_VIEW = 2.0
_VIEW_CENTRE = -0.1
_NECK = np.array([0, -0.45, -0.1], dtype=np.float32)
_SKYLIGHT = np.array([0, 0.62, 0.78], dtype=np.float32)


class Solid:
    """Parts that move together, turned about the top of the neck."""

    def __init__(self, parts: dict[str, Clay], turn: float, lift: float, rise: float = 0) -> None:
        self.offset = np.array([0, rise, 0], dtype=np.float32)
        self.parts = parts
        self.whole = Clay(np.minimum.reduce([part.distance for part in parts.values()]))
        (cos_t, cos_l), (sin_t, sin_l) = (f(np.radians([turn, lift])) for f in (np.cos, np.sin))
        turning = np.array([[cos_t, 0, sin_t], [0, 1, 0], [-sin_t, 0, cos_t]])
        lifting = np.array([[1, 0, 0], [0, cos_l, sin_l], [0, -sin_l, cos_l]])
        self.rotation = (turning @ lifting).astype(np.float32)

    def local(self, points: FloatArray) -> FloatArray:
        return (points - self.offset - _NECK) @ self.rotation + _NECK


@dataclass(frozen=True)
class View:
    """Arrays run over the covered pixels, except ``rays``, which runs over all."""

    covered: BoolArray
    material: np.ndarray
    local: FloatArray  # the surface point, before its solid was turned
    normal: FloatArray
    openness: FloatArray  # 0 deep in a crease, 1 in the open
    sunlit: FloatArray  # 0 in the shadow of the light from above
    rays: FloatArray  # where each pixel's ray starts, in the head's own frame
    direction: FloatArray  # which way the rays run, in that frame
    depth: FloatArray  # how far each ray goes


def photograph(head: dict[str, Clay], body: dict[str, Clay], pose: str, pixels: int) -> View:
    turn, lift = POSES[pose]
    solids = Solid(head, turn, lift), Solid(body, turn / 4, 0, rise=0.08)

    def distance(points: FloatArray) -> FloatArray:
        return np.minimum(*(solid.whole.at(solid.local(points)) for solid in solids))

    across = np.linspace(-HALF_VIEW, HALF_VIEW, pixels, dtype=np.float32)
    x, y = np.meshgrid(across, _VIEW_CENTRE - across)
    starts = np.stack([x.ravel(), y.ravel(), np.full(x.size, 1.45, dtype=np.float32)], axis=1)
    points, moving = starts.copy(), np.arange(x.size)
    for _ in range(90):
        gap = distance(points[moving])
        points[moving, 2] -= gap
        moving = moving[(np.abs(gap) > 0.002) & (points[moving, 2] > -1.4)]
    covered = points[:, 2] > -1.4
    depth = np.where(covered, starts[:, 2] - points[:, 2], np.inf)
    points = points[covered]

    parts = [(solid, name, part) for solid in solids for name, part in solid.parts.items()]
    nearest = np.argmin([part.at(solid.local(points)) for solid, _, part in parts], axis=0)
    local, normal = np.empty_like(points), np.empty_like(points)
    for index, (solid, _, part) in enumerate(parts):
        own = nearest == index
        local[own] = solid.local(points[own])
        normal[own] = part.normals(local[own]) @ solid.rotation.T

    openness = np.mean(
        [distance(points + reach * normal) / reach for reach in (0.06, 0.13, 0.2)], 0
    )
    lifted = points + 0.04 * normal
    clearances = [
        np.clip(0.5 + distance(lifted + reach * _SKYLIGHT) / (0.7 * reach), 0, 1)
        for reach in (0.08, 0.16, 0.28, 0.42, 0.6)
    ]
    return View(
        covered,
        material=np.array([name for _, name, _ in parts])[nearest],
        local=local,
        normal=normal,
        openness=np.clip(openness, 0, 1),
        sunlit=np.min(clearances, axis=0),
        rays=solids[0].local(starts),
        direction=-solids[0].rotation[2],
        depth=depth,
    )
