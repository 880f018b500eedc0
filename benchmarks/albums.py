"""Twenty keepers from 600 photographs in bursts, for people simulated from real ratings."""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
from album_data import Frame, Scene, Sources, make_album
from common import print_table

from subsetlab.core.album import keepers
from subsetlab.core.album.selection import best_set, find_bursts, themes, unit
from subsetlab.core.labelling.project import Project
from subsetlab.core.labelling.workspace import set_up

BUDGET, GRIDS, PICKED, MOST_OF_A_THEME = 20, 5, 6, 3
DEFAULT, UNAIDED, TOP = "Balanced", "varied, without their picks", "the 20 best scores"
Ratings = dict[Scene, float]


def simulate(
    photos: Project, frames: list[Frame], ratings: Ratings, seed: int
) -> tuple[dict[str, list[int]], list[bool]]:
    """One person's grids, then each method's album and who won each sharp and blurred pair."""
    rng = np.random.default_rng(seed)
    liking = np.array([ratings.get(frame.scene, 0) for frame in frames])  # the unrated come last
    with closing(Project(photos.home / "questions" / str(seed), photos.collection)) as person:
        person.journal.store(seed=seed)
        for _ in range(GRIDS):
            person.labeller.answer_as(
                lambda items: np.lexsort((rng.random(len(items)), -liking[list(items)]))[:PICKED]
            )
        trained, albums = person.labeller.model(), {}
        for variety in ("My favourites", DEFAULT, "Cover everything"):
            keepers.change_culling(person, budget=BUDGET, variety=variety)
            albums[variety] = keepers.Album(person, trained).keepers()
        keepers.change_culling(person, budget=len(frames))
        whole = keepers.Album(person, trained)
        albums[TOP] = [verdict.item for verdict in whole.verdicts()[:BUDGET]]
        kept = set(whole.keepers())
    embeddings = unit(photos.collection.features.known("dinov2").matrix)
    albums[UNAIDED] = unaided(embeddings, rng)
    # With room for every burst, a blurred copy that is kept has won, or was not seen to be a copy.
    sharp = {frame.scene for frame in frames if not frame.fault}
    blurred = [at for at, f in enumerate(frames) if f.fault == "blur" and f.scene in sharp]
    return albums, [at not in kept for at in blurred]


def unaided(embeddings: np.ndarray, rng: np.random.Generator) -> list[int]:
    """The same selection, with random scores in place of a person's model."""
    firsts = np.unique(find_bursts(embeddings, np.full(len(embeddings), np.nan), 0.8))
    no_times, no_pins = np.full(len(firsts), np.nan), np.array([], dtype=int)
    scores, cost = rng.normal(size=len(firsts)), keepers.VARIETIES[DEFAULT]
    chosen = best_set(scores, themes(embeddings[firsts]), no_times, BUDGET, cost, no_pins)
    return firsts[chosen].tolist()


def measure(folder: Path, named: dict[str, Frame], people: dict[int, Ratings]) -> list[list[str]]:
    results, pairs = defaultdict(list), []
    with closing(set_up(folder.with_name(f"{folder.name}-project"), folder)) as photos:
        photos.start()
        photos.collection.wait()
        frames = [named[item.name] for item in photos.collection.items]
        for seed, ratings in people.items():
            albums, sharp_won = simulate(photos, frames, ratings, seed)
            pairs += sharp_won
            for method, items in albums.items():
                scenes = [frames[item].scene for item in items]
                rated = [ratings[scene] for scene in scenes if scene in ratings]
                commonest = max(Counter(scene.theme for scene in scenes).values())
                results[method].append((len(set(scenes)) == BUDGET, commonest, np.mean(rated)))
    rows = []
    for method, runs in results.items():
        distinct, commonest, rating = np.array(runs).T
        varied = (commonest <= MOST_OF_A_THEME).sum()
        rows.append([
            method,
            f"{distinct.sum():.0f} of {len(runs)}",
            f"{varied} of {len(runs)} (at most {commonest.max():.0f})",
            f"{rating.mean():.2f} ± {rating.std(ddof=1) / np.sqrt(len(runs)):.2f}",
            f"{np.mean(pairs):.1%} of {len(pairs):,}" if method == DEFAULT else "",
        ])  # fmt: skip
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--people", type=int, default=30, help="for each album")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        sources = Sources(Path(scratch))
        # The settings were chosen on odd-numbered raters of the first set.
        sets = [[rater for rater in raters if rater % 2 == 0] for raters in sources.rated_sets()]
        everyone = defaultdict(list)
        for ratings in sources.ratings.values():
            for scene, rating in ratings.items():
                everyone[scene].append(rating)
        usual = {scene: float(np.mean(given)) for scene, given in everyone.items()}

        def trip(raters: list[int]) -> list[Scene]:
            return [*sources.ratings[raters[0]], *sources.shuffled_grocery(rng)]

        own: Callable[[int], Ratings] = sources.ratings.__getitem__
        for title, scenes, timed, raters, taste in (
            ("A trip, with capture times", trip(sets[1]), True, sets[1], own),
            ("A trip, without", trip(sets[2]), False, sets[2], own),
            ("Twelve themes", sources.largest_themes(), False, sets[3], lambda r: usual | own(r)),
        ):
            folder = Path(scratch) / title
            named = make_album(scenes, folder, rng, timed)
            people = {int(r): taste(r) for r in rng.permutation(raters)[: options.people]}
            header = [title, "no two of a burst", "≤ 3 of a theme", "mean rating", "sharp one wins"]
            print_table(header, measure(folder, named, people))


if __name__ == "__main__":
    main()
