"""The album: the best set of a collection under a budget, and who chose each image."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np

from subsetlab.core.album.selection import best_set, find_bursts, instants, layout, themes, unit
from subsetlab.core.cycle.training import Trained
from subsetlab.core.datasets.sources import natural_order
from subsetlab.core.errors import InputError
from subsetlab.core.features import quality
from subsetlab.core.labelling.insight import ranking
from subsetlab.core.labelling.project import Project
from subsetlab.core.projects.collection import PRETRAINED, Collection, is_pretrained
from subsetlab.core.projects.journal import Journal
from subsetlab.core.types import BoolArray, FloatArray, IndexArray

# What crowding costs, in standard deviations of the model's scores.
VARIETIES = {
    "My favourites": 0.0,
    "Mostly favourites": 0.3,
    "Balanced": 3.0,
    "Mostly variety": 10.0,
    "Cover everything": 100.0,
}
# The least similarity of near-copies. Without DINOv2 there is only the layout to go by.
_ALIKE, _ALIKE_IN_LAYOUT = 0.75, 0.93
# Between near-copies, in the same units: a just visible blur outweighs the model's score.
_SHARPNESS_WEIGHT, _CLIPPING_COST, _DIMNESS_COST, _MID_GREY = 10.0, 10.0, 4.0, 0.46
_LOOKALIKES = 3
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DELETED = "file deleted"
_REVIEWED = "reviewed"
_CHANGES = {"pin": "keep", "reject": "reject", "clear": "clear"}  # to their names in the journal


@dataclass(frozen=True)
class Culling:
    budget: int | None = None  # None: all the person's picks, and each other scene that is liked
    variety: str = "Balanced"
    near_copies: bool = False  # whether several frames of one burst may be kept


@dataclass(frozen=True)
class Verdict:
    """Whether one image is kept, and why."""

    item: int
    score: float | None  # None until its features are ready
    model_pick: bool | None
    person_pick: bool | None  # None if the person has not seen it
    keep: bool | None
    reason: str
    twin: int | None  # the keeper that stands for its burst
    question: str  # the ``uid`` of the question that it answers

    @property
    def reviewed(self) -> bool:
        """Whether the person pinned or rejected it."""
        return self.reason == "reviewed"

    @property
    def decided_by(self) -> Literal["person", "model", ""]:
        if self.keep is None:
            return ""
        return "person" if self.keep == self.person_pick else "model"


def culling(project: Project) -> Culling:
    # The faces and blocks are all of one pattern, and none is a second try at another.
    stored: dict[str, Any] = {"near_copies": not project.collection.photographs}
    stored |= project.journal.value("culling", {})
    return Culling(**stored)


def change_culling(project: Project, **changes: object) -> None:
    now = culling(project)
    if (wanted := asdict(now) | changes) != asdict(now):
        project.journal.store(culling=wanted)


def reviewed(journal: Journal) -> dict[int, bool]:
    """True for each pinned image and False for each rejected one. Neither is trained on."""
    final: dict[int, bool] = {}
    for change in _reviews_in_force(journal):
        final |= dict.fromkeys(change["keep"], True) | dict.fromkeys(change["reject"], False)
        for item in change.get("clear", ()):
            final.pop(item, None)
    return final


def can_undo(journal: Journal) -> bool:
    return bool(_reviews_in_force(journal))


def undo(journal: Journal) -> None:
    """Take back the last pin or rejection."""
    if can_undo(journal):
        journal.record(_REVIEWED, undo=True)


def end_round(project: Project) -> None:
    """Go back to the round before, and to its budget."""
    if rounds := project.rounds():
        change_culling(project, budget=rounds[-1]["budget"])
        project.set_rounds(rounds[:-1])


class Album:
    """The keepers for a model and the present settings. The costly parts are cached."""

    def __init__(self, project: Project, trained: Trained) -> None:
        self._project, self.collection, self.trained = project, project.collection, trained
        self.culling, self._final = culling(project), reviewed(project.journal)
        ranked, count = ranking(trained), len(trained.features.ready)
        self._scores, self._model_picks = np.full(count, np.nan), np.zeros(count, dtype=bool)
        self._scores[ranked.items], self._model_picks[ranked.items] = ranked.scores, ranked.picks
        self._utility = (self._scores - ranked.scores.mean()) / (ranked.scores.std() or 1)
        self._present = self.collection.present[:count]
        self.deleted = {item for item in self.collection.catalog.deleted() if item < count}
        self._in_album = self._present & ~np.isin(np.arange(count), list(self.deleted))
        self._in_round = self._in_album.copy()
        if rounds := project.rounds():
            self._in_round &= np.isin(np.arange(count), rounds[-1]["items"])
        self._times = self.collection.catalog.capture_times(count)
        self._similarity = _similarity(
            self.collection,
            is_pretrained(trained.features.kind),
            np.flatnonzero(self._present & np.isfinite(self._scores)).tobytes(),
            instants(*self._times.T).tobytes(),
        )
        self._scenes = (
            self._similarity.apart if self.culling.near_copies else self._similarity.bursts
        )
        self._grids = project.journal.answered()
        self._answers = {item: item in g.picked for g in self._grids for item in g.items}
        self._kept = set(self._choose())
        self._kept_of_scene = {int(self._scenes.of[item]): item for item in self._kept}

    @property
    def count(self) -> int:
        return int(self._in_album.sum())

    @property
    def unscored(self) -> int:
        return int(np.isnan(self._scores[self._in_album]).sum())

    def keepers(self, by_time: bool = True) -> list[int]:
        if by_time:
            return sorted(self._kept, key=self._similarity.place)
        return self._best_first(np.array(sorted(self._kept), dtype=np.intp))

    def left_out(self) -> list[int]:
        """Those that the person rejected, latest first, and then the others, best first."""
        others = self._in_album.copy()
        others[[*self._kept, *self._final]] = False
        return self._reviewed_as(keep=False)[::-1] + self._best_first(np.flatnonzero(others))

    def burst(self, item: int) -> list[int]:
        """The item and its near-copies, in the order they were taken."""
        return sorted(self._frames(self._similarity.bursts, item), key=self._similarity.place)

    def frames(self, item: int) -> int:
        """The number of frames in the item's scene."""
        return len(self._frames(self._scenes, item))

    def rivals(self, item: int, most: int) -> list[int]:
        """Its near-copies, any kept one first, and then the few other scenes most like it."""
        frames = sorted(self.burst(item), key=lambda frame: frame not in self._kept)
        frames.remove(item)
        return frames[:most] + self._similarity.lookalikes(item, _LOOKALIKES, self._in_album)

    def full_size(self, item: int) -> bytes | None:
        return _full_size(self.collection, item, self.collection.original(item))

    def taken(self, item: int) -> datetime | None:
        """By the camera's clock, with no time zone; or in UTC, if only the instant is known."""
        clock, instant = self._times[item]
        if not np.isnan(clock):
            return _EPOCH.replace(tzinfo=None) + timedelta(seconds=clock)
        return None if np.isnan(instant) else _EPOCH + timedelta(seconds=instant)

    def sharpness(self, items: list[int]) -> FloatArray:
        """Each one's fine detail, as a share of the sharpest's."""
        sharpness = self._quality(items)[:, quality.SHARPNESS]
        return np.exp((sharpness - sharpness.max()) / 2)

    def verdict(self, item: int) -> Verdict:
        score, kept = float(self._scores[item]), item in self._kept
        scored, answer = not np.isnan(score), self._answers.get(item)
        twin = None if kept else self._kept_of_scene.get(int(self._scenes.of[item]))
        liked = self._model_picks[item] if answer is None else answer
        reasons = {
            DELETED: item in self.deleted,
            "reviewed": item in self._final,
            "picked": kept and answer,
            "predicted": kept and liked,
            "fills the budget": kept and self.culling.budget,
            "best of its burst": kept,
            "earlier round": not self._in_round[item],
            "near-duplicate": twin is not None,
            "passed over": answer is False,
            "not scored yet": not scored,
            "over budget": liked and self.culling.budget,
            "low score": True,
        }
        reason = next(reason for reason, holds in reasons.items() if holds)
        return Verdict(
            item,
            score if scored else None,
            bool(self._model_picks[item]) if scored else None,
            self._final.get(item, answer),
            None if reason in (DELETED, "not scored yet") else kept,
            reason,
            twin,
            self._project.uid,
        )

    def verdicts(self) -> list[Verdict]:
        """One for every image, best score first, then those not yet scored."""
        return [self.verdict(item) for item in self._best_first(np.flatnonzero(self._present))]

    def review(self, item: int, change: str) -> None:
        """Pin, reject or clear an image. A keeper's near-copies go and come back with it."""
        if change not in _CHANGES or not 0 <= item < len(self._present):
            raise InputError("That image is not part of this album.")
        final, items = reviewed(self._project.journal), [item]
        frames = self._frames(self._scenes, item)
        if (change == "reject" and self._kept.intersection(frames) == {item}) or (
            change == "clear" and all(final.get(frame) is False for frame in frames)
        ):
            items = frames
        lists = {name: items if action == change else [] for action, name in _CHANGES.items()}
        self._project.journal.record(_REVIEWED, **lists)

    def start_round(self) -> None:
        """From now on, show grids and choose keepers among these keepers alone."""
        if len(self._kept) < 2:
            raise InputError("Another round needs at least two keepers.")
        this = {"items": sorted(self._kept), "budget": self.culling.budget}
        change_culling(self._project, budget=len(self._kept) // 2)
        self._project.set_rounds([*self._project.rounds(), this])

    def _frames(self, scenes: "_Scenes", item: int) -> list[int]:
        """The item, and the other images of the album that are in its scene."""
        others = np.flatnonzero((scenes.of == scenes.of[item]) & self._in_album)
        return sorted({item, *others.tolist()})

    def _reviewed_as(self, keep: bool) -> list[int]:
        """The pinned images, or the rejected ones, earliest first."""
        return [item for item, said in self._final.items() if said == keep and self._in_album[item]]

    def _choose(self) -> list[int]:
        """The best scenes, and then the best frame of each."""
        scene, firsts = self._scenes.of, self._scenes.firsts
        pinned = self._reviewed_as(keep=True)
        eligible = self._in_round & np.isfinite(self._scores)
        eligible[self._reviewed_as(keep=False)] = False
        utility = np.full(len(firsts), -np.inf)
        np.maximum.at(utility, scene[eligible], self._utility[eligible])
        votes = self._person_votes()
        if self.culling.budget is None:  # then nothing that the person picked need go
            picks = (item for item, picked in self._answers.items() if picked)
            pinned += [item for item in picks if self._in_round[item] and item not in self._final]
            predicted = np.bincount(scene, self._model_picks & eligible, len(firsts)) > 0
            chosen = np.flatnonzero(np.isfinite(utility) & (votes + predicted > 0)).tolist()
        else:
            pinned_scenes = np.unique(scene[pinned])
            chosen = best_set(
                utility + votes,
                self._scenes.themes,
                self._similarity.times[firsts],
                self.culling.budget - (len(pinned) - len(pinned_scenes)),
                VARIETIES[self.culling.variety],
                pinned_scenes,
            )
        open_scenes = np.setdiff1d(chosen, scene[pinned])
        return pinned + self._best_frames(np.flatnonzero(eligible & np.isin(scene, open_scenes)))

    def _person_votes(self) -> FloatArray:
        """For each scene: 1 if the person picked a frame, -1 if they only passed frames over."""
        votes = np.zeros(len(self._scenes.firsts))
        for answer, value in ((False, -1), (True, 1)):
            given = [i for i, said in self._answers.items() if said is answer and self._in_round[i]]
            votes[self._scenes.of[given]] = value
        return votes

    def _best_frames(self, frames: IndexArray) -> list[int]:
        """Of each scene, the frame preferred side by side in a grid, or else the best taken."""
        scene, beaten = self._scenes.of, set[int]()
        for grid in self._grids:
            liked = {scene[item] for item in grid.picked}
            beaten.update(item for item in grid.items if scene[item] in liked)
            beaten -= grid.picked
        scores = self._utility[frames]
        rivalled = np.bincount(scene[frames])[scene[frames]] > 1
        scores[rivalled] += self._technical_quality(frames[rivalled].tolist())
        worst_first = frames[np.lexsort((scores, ~np.isin(frames, list(beaten))))]
        best = {scene[frame]: frame for frame in worst_first.tolist()}
        return list(best.values())

    def _technical_quality(self, items: list[int]) -> FloatArray:
        sharpness, brightness, clipped = self._quality(items).T
        # A smaller copy has finer detail for its size, and must not win by that.
        sides = [
            min(self.collection.items[i].width, self.collection.items[i].height) for i in items
        ]
        return np.asarray(
            _SHARPNESS_WEIGHT * (sharpness + 2 * np.log(np.minimum(sides, quality.SIDE)))
            + np.log(sides)
            - _CLIPPING_COST * clipped
            - _DIMNESS_COST * np.abs(brightness - _MID_GREY)
        )

    def _quality(self, items: list[int]) -> FloatArray:
        return self.collection.features.ensure("quality", items).matrix[items] / quality.SCALES

    def _best_first(self, items: IndexArray) -> list[int]:
        return [*items[np.argsort(-self._scores[items], kind="stable")].tolist()]


def _reviews_in_force(journal: Journal) -> list[dict[str, list[int]]]:
    changes: list[dict[str, list[int]]] = []
    for event in journal.events(_REVIEWED):
        if event.detail.get("undo"):
            del changes[-1:]
        else:
            changes.append(event.detail)
    return changes


class _Scenes:
    """A division of the items into scenes, of each of which an album keeps one frame."""

    def __init__(self, similarity: "_Similarity", first_frames: IndexArray) -> None:
        self._similarity = similarity
        self.firsts, self.of = np.unique(first_frames, return_inverse=True)

    @cached_property
    def themes(self) -> FloatArray:
        totals = np.zeros((len(self.firsts), self._similarity.embeddings.shape[1]), np.float32)
        np.add.at(totals, self.of, self._similarity.embeddings)
        known = totals.any(axis=1)
        found = themes(unit(totals[known]))
        result = np.zeros((len(totals), found.shape[1]), np.float32)
        result[known] = found
        return result


class _Similarity:
    """Embeddings, capture times and bursts. They depend on the images alone, not on labels."""

    def __init__(
        self, collection: Collection, pretrained: bool, rows: IndexArray, times: FloatArray
    ):
        self._collection, self._pretrained, self._rows = collection, pretrained, rows
        self.times = times
        self.apart = _Scenes(self, np.arange(len(times)))

    def place(self, item: int) -> tuple[float, object]:
        """A key for time order. Photographs with no time come last, by name."""
        seconds, name = self.times[item], self._collection.items[item].name
        return np.inf if np.isnan(seconds) else seconds, natural_order(name)

    @cached_property
    def embeddings(self) -> FloatArray:
        """Unit vectors, and zeros for the items that take no part."""
        if self._pretrained:
            features = self._collection.features.ensure(PRETRAINED, self._rows.tolist())
            known = unit(features.matrix[self._rows])
        else:
            known = self._layouts(self._rows)
        embeddings = np.zeros((len(self.times), known.shape[1]), np.float32)
        embeddings[self._rows] = known
        return embeddings

    @cached_property
    def bursts(self) -> _Scenes:
        rows = np.array(sorted(self._rows.tolist(), key=self.place), dtype=np.intp)
        looks, threshold = self.embeddings[rows], _ALIKE_IN_LAYOUT
        if self._pretrained:  # blur moves the embedding and a crop the layout, but seldom both
            looks, threshold = np.hstack([looks, self._layouts(rows)]), _ALIKE
            looks /= np.sqrt(2)
        firsts = np.arange(len(self.times))
        firsts[rows] = rows[find_bursts(looks, self.times[rows], threshold)]
        return _Scenes(self, firsts)

    def lookalikes(self, item: int, count: int, among: BoolArray) -> list[int]:
        """The nearest frame of each of the ``count`` nearest other bursts."""
        alike, burst = (self.embeddings @ self.embeddings[item])[self._rows], self.bursts.of
        ordered = self._rows[np.argsort(-alike)]
        ordered = ordered[among[ordered] & (burst[ordered] != burst[item])]
        return [*ordered[np.sort(np.unique(burst[ordered], return_index=True)[1])[:count]].tolist()]

    def _layouts(self, rows: IndexArray) -> FloatArray:
        known, preview = _known_layouts(self._collection), self._collection.catalog.preview
        known.update({row: layout(preview(row)) for row in rows.tolist() if row not in known})
        return np.array([known[row] for row in rows.tolist()], dtype=np.float32)


@lru_cache(maxsize=2)
def _similarity(collection: Collection, pretrained: bool, rows: bytes, times: bytes) -> _Similarity:
    """The arrays come as bytes, which can be keys of the cache."""
    return _Similarity(collection, pretrained, np.frombuffer(rows, np.intp), np.frombuffer(times))


@lru_cache(maxsize=3)
def _full_size(collection: Collection, item: int, _found_at: object) -> bytes | None:
    """The last argument only renews the cache, when the file is lost or found again."""
    return collection.full_size(item)


@lru_cache(maxsize=1)
def _known_layouts(collection: Collection) -> dict[int, FloatArray]:
    """By item, filled as they are needed, so that new images do not cost the old ones' again."""
    return {}
