"""Simulated choices among points, in which no item can be judged alone."""

from typing import NamedTuple

import numpy as np

from subsetlab.core.types import FloatArray, IndexArray

MINORITY = 10  # of the 100 points in an EquiVSet set


class Choices(NamedTuple):
    ground_sets: list[FloatArray]
    subsets: list[IndexArray]


def moons(rng: np.random.Generator, n_sets: int) -> Choices:
    """The Two-Moons task of EquiVSet (Ou et al., 2022): pick the 10 points of the rarer moon."""
    sides, rare = _sides(rng, n_sets)
    angles = rng.uniform(0, np.pi, sides.shape)
    upper = np.stack([np.cos(angles), np.sin(angles)], axis=2)
    points = np.where(sides[..., None], [1, 0.5] - upper, upper)
    return Choices(list(points + rng.normal(0, 0.1, points.shape)), rare)


def gaussians(rng: np.random.Generator, n_sets: int) -> Choices:
    """The Gaussian-mixture task of EquiVSet: pick the 10 points of the rarer component."""
    sides, rare = _sides(rng, n_sets)
    centres = np.where(sides[..., None], 1, -1) / np.sqrt(2)
    return Choices(list(centres + rng.normal(0, 0.5, (*sides.shape, 2))), rare)


def _sides(rng: np.random.Generator, n_sets: int) -> tuple[np.ndarray, list[IndexArray]]:
    """The component of each point, and which points come from their set's rarer one."""
    rare = rng.permuted(np.tile(np.arange(100) < MINORITY, (n_sets, 1)), axis=1)
    return rare ^ (rng.random((n_sets, 1)) < 0.5), [np.flatnonzero(row) for row in rare]


def top_three(rng: np.random.Generator, n_sets: int) -> Choices:
    """The best 3 of 20 by one hidden linear score. Each set is shifted, so no threshold works."""
    direction = rng.normal(size=10)
    sets = rng.normal(size=(n_sets, 20, 10)) + rng.normal(size=(n_sets, 1, 10))
    return Choices(list(sets), [np.sort(np.argsort(x @ direction)[-3:]) for x in sets])


def one_per_cluster(rng: np.random.Generator, n_sets: int) -> tuple[Choices, list[IndexArray]]:
    """Any one point from each of 3 to 6 new, tight clusters. Also gives each point's cluster."""
    choices, memberships = Choices([], []), []
    for _ in range(n_sets):
        count = int(rng.integers(3, 7))
        clusters = rng.permutation(
            np.append(np.arange(count), rng.integers(count, size=20 - count))
        )
        points = rng.normal(size=(count, 10))[clusters] + rng.normal(0, 0.1, (20, 10))
        picked = [rng.choice(np.flatnonzero(clusters == cluster)) for cluster in range(count)]
        choices.ground_sets.append(points)
        choices.subsets.append(np.sort(picked))
        memberships.append(clusters)
    return choices, memberships


def pareto_front(rng: np.random.Generator, n_sets: int) -> Choices:
    """Of 30 points in a disc about a random centre, those that no other is below on both axes."""
    angles, radii = rng.uniform(0, 2 * np.pi, (n_sets, 30)), np.sqrt(rng.random((n_sets, 30)))
    sets = radii[..., None] * np.stack([np.cos(angles), np.sin(angles)], axis=2)
    sets += rng.random((n_sets, 1, 2))
    beaten = (sets[:, None] < sets[:, :, None]).all(axis=3).any(axis=2)
    return Choices(list(sets), [np.flatnonzero(~row) for row in beaten])
