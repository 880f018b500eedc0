"""Soft solids, kept as signed distances on a grid: negative inside, positive outside.

x runs to the viewer's right, y up and z towards the viewer. A head is about 2 wide.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter, map_coordinates

from subsetlab.core.types import FloatArray

Point: TypeAlias = tuple[float, float, float] | FloatArray

STEP = 0.03
FAR = 0.24  # distances are cut off here, so that adding a shape touches only the cells near it
_LOW = np.array([-1.8, -2.6, -1.7], dtype=np.float32)
_HIGH = np.array([1.8, 1.95, 1.5], dtype=np.float32)
_AXES = [
    np.arange(low, high, STEP, dtype=np.float32) for low, high in zip(_LOW, _HIGH, strict=True)
]
X, Y, Z = np.meshgrid(*_AXES, indexing="ij", sparse=True)


def smooth_min(first: FloatArray, second: FloatArray, blend: float) -> FloatArray:
    if blend == 0:
        return np.minimum(first, second)
    overlap = np.maximum(blend - np.abs(first - second), 0)
    return np.minimum(first, second) - overlap**2 / (4 * blend)


class Clay:
    def __init__(self, distance: FloatArray | None = None) -> None:
        shape = [len(axis) for axis in _AXES]
        self.distance = np.full(shape, FAR, dtype=np.float32) if distance is None else distance

    def add(self, centre: Point, radii: ArrayLike, blend: float = 0) -> "Clay":
        """Press on an ellipsoid; ``blend`` is how far the seam is smoothed."""
        box, shape = _ellipsoid(centre, radii, FAR + blend)
        self.distance[box] = smooth_min(self.distance[box], shape, blend)
        return self

    def carve(self, centre: Point, radii: ArrayLike, blend: float = 0) -> "Clay":
        box, shape = _ellipsoid(centre, radii, FAR + blend)
        self.distance[box] = -smooth_min(-self.distance[box], shape, blend)
        return self

    def roll(self, path: ArrayLike, radii: ArrayLike) -> "Clay":
        """Lay a rope along a smooth curve through the path, its radius running through radii."""
        points = _curve(np.asarray(path, dtype=float), np.linspace(0, 1, 64))
        widths = _curve(np.asarray(radii, dtype=float), np.linspace(0, 1, 64))
        for point, width in zip(points, widths, strict=True):
            self.add(point, width)
        return self

    def ring(self, centre: Point, radius: float, thickness: float, tilt: float = 0) -> "Clay":
        """Lay a level ring, its front lowered by ``tilt`` for each unit of depth."""
        x, y, z = X - centre[0], Y - centre[1], Z - centre[2]
        shape = np.hypot(np.hypot(x, z) - radius, y + tilt * z) - thickness
        self.distance = np.minimum(self.distance, shape)
        return self

    def keep(self, region: FloatArray, blend: float = 0.06) -> "Clay":
        """Cut away everything where ``region`` is positive."""
        self.distance = np.minimum(-smooth_min(-self.distance, -region, blend), FAR)
        return self

    def grown(self, thickness: float) -> "Clay":
        """A copy that is larger all round, by less than FAR."""
        return Clay(np.where(self.distance < FAR - 0.02, self.distance - thickness, FAR))

    def softened(self, width: float = 0.02) -> "Clay":
        return Clay(gaussian_filter(self.distance, width / STEP))

    def at(self, points: FloatArray) -> FloatArray:
        cells = ((points - _LOW) / STEP).T
        return map_coordinates(self.distance, cells, order=1, cval=FAR)

    def normals(self, points: FloatArray) -> FloatArray:
        offsets = STEP * np.eye(3, dtype=np.float32)
        slopes = np.stack([self.at(points + way) - self.at(points - way) for way in offsets], 1)
        return slopes / (np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-9)


def _curve(values: FloatArray, along: FloatArray) -> FloatArray:
    knots = np.linspace(0, 1, len(values))
    return make_interp_spline(knots, values, k=min(2, len(values) - 1))(along)


def _ellipsoid(
    centre: Point, radii: ArrayLike, margin: float
) -> tuple[tuple[slice, ...], FloatArray]:
    middle = np.asarray(centre, dtype=np.float32)
    reach = np.broadcast_to(np.asarray(radii, dtype=np.float32), 3)
    box = tuple(
        slice(*np.searchsorted(axis, [at - far, at + far]))
        for axis, at, far in zip(_AXES, middle, reach + margin, strict=True)
    )
    offsets = np.ix_(*(axis[part] - at for axis, part, at in zip(_AXES, box, middle, strict=True)))
    x, y, z = (offset / radius for offset, radius in zip(offsets, reach, strict=True))
    level = np.sqrt(x**2 + y**2 + z**2)
    if reach.min() == reach.max():
        return box, (level - 1) * reach[0]
    slope = np.sqrt((x / reach[0]) ** 2 + (y / reach[1]) ** 2 + (z / reach[2]) ** 2)
    return box, (level - 1) * (level + 1e-6) / (slope + 1e-6 / reach.min())
