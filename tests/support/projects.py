"""Small projects of coloured pictures, and a simulated user who likes the red ones."""

import numpy as np
from PIL import Image

from subsetlab.core.album.keepers import Album
from subsetlab.core.labelling.workspace import set_up

COLOURS = {"red": (220, 40, 40), "green": (40, 180, 60), "blue": (40, 70, 220)}


def picture(seed, colour):
    blotches = np.random.default_rng(seed).normal(0, 45, (6, 8, 3))
    small = Image.fromarray((blotches + COLOURS[colour]).clip(0, 255).astype(np.uint8))
    return small.resize((64, 48), Image.Resampling.BICUBIC)


def make_photos(folder, count=60, start=0):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(start, start + count):
        colour = list(COLOURS)[number % 3]
        picture(number, colour).save(folder / f"{colour}-{number}.png")
    return folder


def is_red(name):
    return "red" in name


def ready_project(folder, images=None, **settings):
    """A project whose background work is done."""
    project = set_up(folder, images)
    if images:
        project.journal.store(features="classic", grid_size=12, learner="svmos", seed=1)
    if settings:
        project.journal.store(**settings)
    project.start()
    project.collection.wait()
    assert project.collection.job.error is None
    return project


def label(labeller, grids=1, likes=is_red):
    """Answer grids, and return the last one as it was shown."""
    for _ in range(grids):
        grid = scored(labeller)
        names = [labeller.collection.items[item].name for item in grid.items]
        positions = [at for at, name in enumerate(names) if likes(name)]
        stars = grid.prediction and labeller.suggest(grid.token, []).positions
        assert labeller.submit(grid.token, positions, 1500, stars) == "stored"
    return grid


def scored(labeller):
    """The open grid, once its stars have arrived."""
    return labeller.scored(labeller.current())


def album_of(project):
    return Album(project, project.labeller.model())


def names_of(album, items=None):
    """By default, of the keepers in time order."""
    return [album.collection.items[at].name for at in (album.keepers() if items is None else items)]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        path.relative_to(folder): (path.read_bytes(), path.stat().st_mtime_ns) for path in files
    }
