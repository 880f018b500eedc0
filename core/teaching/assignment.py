"""The assignment's checks. Each runs a student's answer, says what is wrong, and draws it."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, wraps
from html import escape
from itertools import pairwise, product
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from subsetlab.core.cycle.simulation import Simulation, User, make_choices
from subsetlab.core.datasets.dataset import Dataset, load_faces
from subsetlab.core.datasets.rules import FACE_RULES
from subsetlab.core.errors import InputError
from subsetlab.core.learners.oracle import SubsetSelection, most_violated_by_table
from subsetlab.core.learners.registry import BASELINE
from subsetlab.core.learners.scaling import Scaler
from subsetlab.core.learners.svmos import SVMOS
from subsetlab.core.metrics import f1, jaccard, mean_scores
from subsetlab.core.solver.algorithm1 import DualQP, objective, violation
from subsetlab.core.teaching import assignment_pictures as pictures
from subsetlab.core.teaching.leaderboard import score_files
from subsetlab.core.teaching.leaderboard_tasks import practice_tasks, principal_components
from subsetlab.core.teaching.leaderboard_worker import IMPORTS_AUTOMATIC
from subsetlab.core.types import BoolArray, Example, FloatArray, as_arrays

MENDED_F1 = 0.75
WINNING_GAIN = 0.05
_MOST_SOLVES = 300
_PROBLEM = SubsetSelection()
_MOODY = FACE_RULES["task2"]
_SIZES = (*range(1, 25), 40, 60)  # one at a time, so that brute force is stopped while it is small
_SPREADS = (0.01, 0.03, 0.1, 0.3, 1.0)  # an oracle goes wrong where scores and loss compete
_OTHER_LOSSES: dict[str, Callable[[BoolArray, BoolArray], Any]] = {
    "Yours is the set accuracy. The loss is 1 less that.": lambda y, ŷ: 1 - _PROBLEM.loss(y, ŷ),
    "Yours counts wrong items, so it rewards leaving out.": lambda y, ŷ: np.mean(y != ŷ),
    "Yours divides by the union, not by the larger subset.": lambda y, ŷ: 1 - jaccard(y, ŷ),
    "Yours divides by the mean size, not by the larger.": lambda y, ŷ: 1 - f1(y, ŷ),
    "|y| is the number picked, not len(y).": lambda y, ŷ: 1 - np.mean(y & ŷ),
}
_OTHER_ORACLES = {  # by how much of the loss they add to w·φ
    "Yours is the best-scored subset: it leaves out the loss.": 0,
    "Moving an item in or out changes w·φ by twice its score.": 2,
}

WorkingSets = Sequence[Sequence[BoolArray]]


@dataclass(frozen=True, repr=False)
class Result:
    """True if the answer is right. A notebook shows its message, and its picture, which is SVG."""

    status: str  # "Right", "Not yet" or "Not written"
    message: str
    picture: str = ""

    def __bool__(self) -> bool:
        return self.status == "Right"

    def __repr__(self) -> str:
        return f"{self.status}. {self.message}".strip()

    def _repr_html_(self) -> str:
        words = f"<p><b>{self.status}.</b> {escape(self.message)}</p>".replace("\n", "<br>")
        return words + (self.picture and pictures.as_image(self.picture))


class _WrongAnswer(BaseException):
    """Holds a message and a picture. It is no ``Exception``, which a student might catch."""


def _check(function: Callable[..., tuple[str, str]]) -> Callable[..., Result]:
    """Have a check return a ``Result``. An error in the student's code keeps its traceback."""

    @wraps(function)
    def call(*answers: Any) -> Result:
        try:
            return Result("Right", *function(*answers))
        except _WrongAnswer as wrong:
            return Result("Not yet", *wrong.args)
        except NotImplementedError as missing:
            return Result("Not written", f"{missing} is still to do.")

    return call


def make_grids(
    user: User, n_grids: int, *, test: bool = False
) -> tuple[list[FloatArray], list[BoolArray]]:
    """Grids of 24 drawn faces, each of shape (24, 65), and a simulated user's mask of each.

    The last feature is 1, which gives a model its bias. With ``test``, the people are new.
    """
    sets, picks = make_choices(_faces(), user, n_grids, test=test)
    return sets, [np.isin(np.arange(len(x)), at) for x, at in zip(sets, picks, strict=True)]


def solve_qp(
    sets: Sequence[FloatArray], picks: Sequence[BoolArray], working_sets: WorkingSets, C: float
) -> FloatArray:
    """The w of shape (d,) that is best if only the subsets in the working sets are constrained.

    ``working_sets`` holds a list of masks for each ground set.
    """
    return _solved(sets, picks, working_sets, C).weights


@_check
def check_set_loss(set_loss: Callable[..., Any]) -> tuple[str, str]:
    """Exercise 1: compare the loss with its definition, and draw it."""
    rng = np.random.default_rng(0)
    cases = [
        *(np.reshape(bits, (2, 3)) for bits in product([True, False], repeat=6)),
        *(rng.random((2, count)) < rng.random() for count in range(1, 60)),
    ]
    cases = [case for case in cases if case.any()]
    found = [_Watch().call(set_loss, y.copy(), ŷ.copy()) for y, ŷ in cases]
    for (y, ŷ), yours in zip(cases, found, strict=True):
        if not _equals(yours, right := _PROBLEM.loss(y, ŷ)):
            hints = (
                hint
                for hint, other in _OTHER_LOSSES.items()
                if all(map(_equals, found, (other(*case) for case in cases)))
            )
            raise _WrongAnswer(
                f"For y = {_bits(y)} and predicted = {_bits(ŷ)} the loss is {right:.3g}, "
                f"but yours is {yours}. {next(hints, '')}"
            )
    try:
        with np.errstate(invalid="ignore"):
            empty = _Watch().call(set_loss, np.zeros(3, bool), np.zeros(3, bool))
    except ZeroDivisionError:
        empty = None
    if not _equals(empty, 0):
        raise _WrongAnswer("Two empty subsets agree, so their loss is 0. The rest is right.")
    faces, example = _faces(), _passport_example()
    y = example.mask
    table = _table(np.zeros(len(y)), y, set_loss)
    return (
        "Picking nothing gets most faces right, and has the largest loss there is. "
        "The loss depends only on how many are dropped and how many added.",
        pictures.subset_and_table(_paths(faces, example), y, np.zeros_like(y), table, "Δ"),
    )


@_check
def check_most_violated(most_violated: Callable[..., Any]) -> tuple[str, str]:
    """Exercise 2: test that the oracle is exact and quick, on up to 60 items, and draw it."""
    rng = np.random.default_rng(0)
    cases = []
    for count, spread in product(_SIZES, _SPREADS):
        for _ in range(6 if count <= 6 else 1):
            y = rng.random(count) < rng.random()
            scores = (spread * (rng.normal(size=count) + 2 * y - 1)).round(3)
            scores[scores == 0] = 0.001
            cases.append((scores, y, _timed_oracle(most_violated, scores, y)))
    for scores, y, yours in cases:
        if not _is_best(scores, y, yours):
            hints = (
                hint
                for hint, weight in _OTHER_ORACLES.items()
                if all(_is_best(*case, weight) for case in cases)
            )
            best, most = most_violated_by_table(scores, y)
            raise _WrongAnswer(
                f"For scores = {scores.tolist()} and y = {_bits(y)}, yours is {_bits(yours)}, with "
                f"H = {_H(scores, y, yours):.3f}. But {_bits(best)} has H = {most:.3f}. "
                + next(hints, "")
            )
    faces, example = _faces(), _passport_example()
    y, model = example.mask, SVMOS(C=0.3).fit(*make_grids("passport", 3))
    scores = model.decision_function([faces.features[list(example.shown)]])[0]
    table, yours = _table(scores, y, _PROBLEM.loss), _timed_oracle(most_violated, scores, y)
    return (
        f"Of the {2 ** len(y):,} subsets of this grid, only {table.size} can be the most violated.",
        pictures.subset_and_table(_paths(faces, example), y, yours, table, "H", scores),
    )


@_check
def check_train(train: Callable[..., Any]) -> tuple[str, str]:
    """Exercise 3: follow the cutting plane through each call of ``solve_qp``, and draw it."""
    sets, picks = _toy(6, 12, 2)
    solves = _checked_training(train, sets, picks, 10.0, 0.01)
    _checked_training(train, *_toy(3, 9, 4), 100.0, 0.05)
    _checked_training(train, *_toy(4, 10, 3), 0.2, 0.002)
    costs = [objective(_PROBLEM, sets, picks, 10.0, each.w) for each in solves]
    bounds = [_solved(sets, picks, each.working_sets, 10.0).objective for each in solves]
    needed = sum(map(len, solves[-1].working_sets))
    return (
        f"{needed} constraints stood in for {sum(2 ** len(y) for y in picks):,}.",
        pictures.training(np.vstack(sets), np.hstack(picks), [s.w for s in solves], costs, bounds),
    )


@_check
def check_moody_user(moody_user: Callable[..., Any]) -> tuple[str, str]:
    """Exercise 4: compare the user with the rule, and draw how SVM_OS fails to follow it."""
    faces, (train, _) = _faces(), _moody_examples()
    wrong = []
    for example in train:
        grid = faces.to_frame(example.shown).reset_index(drop=True)
        shaded = int((grid.eyes == "sunglasses").sum())
        yours = _as_mask(_Watch().call(moody_user, grid.copy()), len(grid), "moody_user")
        if not np.array_equal(yours, example.mask):
            wrong.append((shaded, len(grid), set(grid.pose[example.mask]), set(grid.pose[yours])))
    if wrong:
        shaded, count, poses, yours_poses = wrong[0]
        only_ties = all(2 * each[0] == each[1] for each in wrong)
        hint = " It goes wrong only on a tie." if only_ties else ""
        raise _WrongAnswer(
            f"In a grid of {count} with {shaded} in sunglasses, the rule picks every face whose "
            f"pose is in {sorted(poses)}. Yours picks faces with the poses {sorted(yours_poses)}."
            + hint
        )
    score, picture = _moody_score(lambda x, shaded: x)
    return f"SVM_OS reaches an F1 of only {score:.2f} on new people.", picture


@_check
def check_feature_map(feature_map: Callable[..., Any]) -> tuple[str, str]:
    """Exercise 5: train SVM_OS on the mapped grids of exercise 4, and draw its picks."""
    x = _faces().features[list(_moody_examples()[0][0].shown)]
    # The same two faces, among others in sunglasses and among others without.
    one, other = (
        _mapped(feature_map, x, np.r_[True, False, np.full(len(x) - 2, rest)])[:2]
        for rest in (True, False)
    )
    if one.shape != other.shape:
        raise _WrongAnswer("The rows must have the same length in every grid.")
    score, picture = _moody_score(feature_map)
    if score >= MENDED_F1:
        return f"The same learner now reaches an F1 of {score:.2f} on new people.", picture
    hint = ""
    if np.allclose(one, other):
        hint = "A face's row stays the same when the others put on sunglasses, so its score does."
    elif np.allclose(one[0] - other[0], one[1] - other[1]):
        hint = "The grid shifts every row alike, so it cannot change which faces score highest."
    raise _WrongAnswer(f"The F1 is {score:.2f}, and {MENDED_F1} is needed. {hint}", picture)


@_check
def check_learner(path: str | os.PathLike[str]) -> tuple[str, str]:
    """Exercise 6: score a learner file as the leaderboard will, on rules kept for practice."""
    file = Path(path).resolve()
    rows = score_files({file.name: file}, practice_tasks(), marks=[BASELINE])
    yours = next(row for row in rows if row.file)
    if yours.gain is None:
        raise _WrongAnswer(yours.error)
    picture = pictures.ranking([(row.learner, row.f1 or 0, bool(row.file)) for row in rows])
    words = f"Your F1 differs from SVM_OS's by {yours.gain:+.2f}, in {yours.seconds} seconds."
    if IMPORTS_AUTOMATIC in yours.note:
        raise _WrongAnswer(f"{words} But Automatic is the mark to beat: write your own.", picture)
    if yours.gain < WINNING_GAIN:
        raise _WrongAnswer(f"{words} Beat it by {WINNING_GAIN}.", picture)
    return f"{words} Hand in {file.name}.", picture


class _Solve(NamedTuple):
    working_sets: list[list[BoolArray]]
    w: FloatArray


class _Watch:
    """Runs a student's function, which may call ``solve_qp`` and nothing else of the library."""

    def __init__(self) -> None:
        self.solves: list[_Solve] = []
        self._solving: FrameType | None = None
        self._refusal = ""

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        before = sys.getprofile()
        sys.setprofile(self._notice)
        try:
            answer = function(*arguments)
        finally:
            sys.setprofile(before)
        if self._refusal:  # the function caught it
            raise _WrongAnswer(self._refusal)
        return answer

    def _notice(self, frame: FrameType, event: str, returned: Any) -> None:
        if self._solving:
            if event == "return" and frame is self._solving:
                self._solving = None
                if returned is not None:
                    given = frame.f_locals["working_sets"]
                    masks = [[np.array(mask) for mask in each] for each in given]
                    self.solves.append(_Solve(masks, returned.copy()))
        elif event == "call":
            if frame.f_code is solve_qp.__code__:
                self._solving = frame
                if len(self.solves) == _MOST_SOLVES:
                    self._refusal = (
                        f"Your loop was stopped after {_MOST_SOLVES} calls of solve_qp. Does it "
                        "keep what solve_qp returns, and add a subset only if H > ξ + ε?"
                    )
            elif frame.f_globals.get("__name__", "").partition(".")[0] == "subsetlab":
                self._refusal = (
                    f"It calls the library's {frame.f_code.co_qualname.partition('.')[0]}. "
                    "This part is yours to write."
                )
            if self._refusal:
                raise _WrongAnswer(self._refusal)


def _timed_oracle(most_violated: Callable[..., Any], scores: FloatArray, y: BoolArray) -> BoolArray:
    """The oracle's answer. Its processor time may grow as n³, and it has a second try."""
    for _ in range(2):
        started = time.thread_time()
        answer = _Watch().call(most_violated, scores.copy(), y.copy())
        if (taken := time.thread_time() - started) < 0.1 + 1e-5 * len(y) ** 3:
            return _as_mask(answer, len(y), "most_violated")
    raise _WrongAnswer(
        f"It took {taken:.1f} seconds on {len(y)} items, and must reach {_SIZES[-1]}. Trying every "
        "subset doubles the time with each item. Try one subset for each cell of the table."
    )


def _H(scores: FloatArray, y: BoolArray, ŷ: BoolArray) -> float:
    return violation(_PROBLEM, scores[:, None], y, ŷ, np.ones(1))


def _is_best(scores: FloatArray, y: BoolArray, ŷ: BoolArray, loss_weight: float = 1) -> bool:
    """Whether ŷ maximises loss_weight·Δ + w·φ."""
    scores = scores / (loss_weight or 1e-4)
    return _H(scores, y, ŷ) >= most_violated_by_table(scores, y)[1] - 1e-9


def _table(scores: FloatArray, y: BoolArray, loss: Callable[..., Any]) -> FloatArray:
    """The largest H for each number of picked items dropped (rows) and of others added."""
    order = np.argsort(scores)
    picked, others = order[y[order]], order[~y[order]][::-1]
    table = np.empty((len(picked) + 1, len(others) + 1))
    for dropped, added in np.ndindex(table.shape):
        ŷ = np.isin(np.arange(len(y)), [*picked[dropped:], *others[:added]])
        table[dropped, added] = loss(y.copy(), ŷ.copy()) + 2 * (scores @ ŷ - scores @ y)
    return table


def _solved(
    sets: Sequence[FloatArray], picks: Sequence[BoolArray], working_sets: WorkingSets, C: float
) -> DualQP:
    φ = _PROBLEM.joint_features
    constraints: list[list[tuple[FloatArray, float]]] = []
    if len(working_sets) != len(sets):
        raise InputError("working_sets must hold a list for each ground set, even if it is empty.")
    for x, y, masks in zip(sets, picks, working_sets, strict=True):
        if not all(np.shape(ŷ) == y.shape and np.asarray(ŷ).dtype == bool for ŷ in masks):
            raise InputError("Each working set must be a list of boolean masks of its ground set.")
        constraints.append([(φ(x, y) - φ(x, ŷ), _PROBLEM.loss(y, ŷ)) for ŷ in np.array(masks)])
    dual = DualQP(sets[0].shape[1])
    dual.solve(constraints, C / len(sets))
    return dual


def _toy(count: int, size: int, width: int) -> tuple[list[FloatArray], list[BoolArray]]:
    """Ground sets of points with a constant feature, picked by a line and some noise."""
    rng = np.random.default_rng(width)
    points = rng.normal(size=(count, size, width))
    picks = points.sum(axis=2) + rng.normal(0, 0.3, (count, size)) > 0.6
    return [np.c_[each, np.ones(size)] for each in points], list(picks)


def _checked_training(
    train: Callable[..., Any], sets: list[FloatArray], picks: list[BoolArray], C: float, ε: float
) -> list[_Solve]:
    """Each QP that ``train`` solved, from w = 0 on, once its steps are known to be right."""
    watch = _Watch()
    w = watch.call(train, [x.copy() for x in sets], [y.copy() for y in picks], C, ε)
    if not watch.solves:
        raise _WrongAnswer("It never calls solve_qp. At w = 0 every ground set needs a constraint.")
    solves = [_Solve([[] for _ in sets], np.zeros(sets[0].shape[1])), *watch.solves]
    last = solves[-1]
    if not (np.shape(w) == last.w.shape and np.allclose(w, last.w)):
        raise _WrongAnswer("Return the w that solve_qp gave last.")
    if any(len(each.working_sets) != len(sets) for each in solves) or not np.allclose(
        w, solve_qp(sets, picks, last.working_sets, C), atol=1e-6
    ):
        raise _WrongAnswer("Give solve_qp all the sets, all the picks, and C as it came.")
    for before, after in pairwise(solves):
        steps = zip(sets, picks, before.working_sets, after.working_sets, strict=True)
        for x, y, old, new in steps:
            _check_step(x @ before.w, y, old, new, ε)
    for number, (x, y, masks) in enumerate(zip(sets, picks, last.working_sets, strict=True)):
        H, ξ = most_violated_by_table(x @ w, y)[1], _slack(x @ w, y, masks)
        if ξ + ε + 1e-9 < H:
            raise _WrongAnswer(
                f"It stopped too soon: ground set {number} has a subset with H = {H:.3f}, and "
                f"ξ + ε is {ξ + ε:.3f}. Stop only after a whole pass that adds nothing."
            )
    return solves


def _check_step(
    scores: FloatArray, y: BoolArray, old: list[BoolArray], new: list[BoolArray], ε: float
) -> None:
    """Refuse a wrong change to one working set, from one call of ``solve_qp`` to the next."""
    kept, added = new[: len(old)], new[len(old) :]
    if len(kept) < len(old) or not all(map(np.array_equal, old, kept)):
        raise _WrongAnswer("A subset left its working set. Only ever append to them.")
    if len(added) > 1:
        raise _WrongAnswer(
            "A working set gained several subsets at once. Add only the most violated. "
            "(If you wrote [[]] * m, that is one list, m times over.)"
        )
    for ŷ in added:
        if not _is_best(scores, y, ŷ):
            raise _WrongAnswer(
                "It added a subset that was not the most violated for its ground set under the "
                "latest w. Does exercise 2 pass, and has each ground set a list of its own?"
            )
        if (H := _H(scores, y, ŷ)) < (ξ := _slack(scores, y, old)) + ε - 1e-9:
            raise _WrongAnswer(
                f"It added a subset with H = {H:.3f}, though ξ + ε was {ξ + ε:.3f}. "
                "ξ is the largest H in that working set under the latest w, or 0."
            )


def _slack(scores: FloatArray, y: BoolArray, masks: Sequence[BoolArray]) -> float:
    return max([0.0, *(_H(scores, y, ŷ) for ŷ in masks)])


@cache
def _faces() -> Dataset:
    faces = load_faces("classic")
    points = principal_components(faces.features, np.arange(len(faces)))
    return replace(faces, features=np.c_[Scaler.fit(points).apply(points), np.ones(len(points))])


def _paths(faces: Dataset, example: Example) -> list[Path]:
    return [faces.paths[row] for row in example.shown]


def _passport_example() -> Example:
    return next(
        each for each in Simulation(_faces(), "passport", 0, 12).tests if each.mask.sum() == 3
    )


@cache
def _moody_examples() -> tuple[list[Example], list[Example]]:
    simulation = Simulation(_faces(), _MOODY, 0)
    return simulation.examples(simulation.split[0], 60, np.random.default_rng(1)), simulation.tests


@cache
def _sees_sunglasses() -> BoolArray:
    """For every face, the verdict of a model that has learnt to spot sunglasses."""
    model = SVMOS(C=10).fit(*make_grids(lambda grid: grid.eyes == "sunglasses", 20))
    return model.decision_function([_faces().features])[0] > 0


def _moody_score(feature_map: Callable[..., Any]) -> tuple[float, str]:
    """The F1 of SVM_OS on mapped grids of new people, and a picture of a grid of each kind."""
    faces, (train, test) = _faces(), _moody_examples()

    def grids(examples: list[Example]) -> tuple[list[FloatArray], list[Any]]:
        sets, picks = as_arrays(faces.features, examples)
        shaded = (_sees_sunglasses()[list(each.shown)] for each in examples)
        return [_mapped(feature_map, *pair) for pair in zip(sets, shaded, strict=True)], picks

    test_sets, test_picks = grids(test)
    predictions = SVMOS(C=10, tol=0.01).fit(*grids(train)).predict(test_sets)
    score = mean_scores(test_picks, predictions)["f1"]
    everything = mean_scores(test_picks, [range(len(x)) for x in test_sets])["f1"]
    branches = [_MOODY.first_branch([faces.attributes[row] for row in each.shown]) for each in test]
    shown = [
        (title, _paths(faces, test[at]), test_picks[at], predictions[at])
        for title, at in (
            ("Mostly sunglasses", branches.index(True)),
            ("Not mostly sunglasses", branches.index(False)),
        )
    ]
    return score, pictures.two_grids(shown, score, everything)


def _mapped(feature_map: Callable[..., Any], x: FloatArray, shaded: BoolArray) -> FloatArray:
    rows = np.asarray(feature_map(x.copy(), shaded), dtype=float)
    if rows.ndim != 2 or len(rows) != len(x):
        raise _WrongAnswer(f"Return a row for each of the {len(x)} faces, not shape {rows.shape}.")
    return rows


def _as_mask(answer: Any, count: int, name: str) -> BoolArray:
    mask = np.asarray(answer, dtype=object)
    if mask.shape != (count,) or not all(isinstance(each, bool | np.bool_) for each in mask):
        raise _WrongAnswer(
            f"{name} must return a boolean mask, with True or False for each item. "
            f"For a set of {count} it gave {answer!r:.200}."
        )
    return mask.astype(bool)


def _equals(answer: Any, right: float) -> bool:
    return isinstance(answer, int | float | np.number) and bool(abs(answer - right) < 1e-6)


def _bits(mask: BoolArray) -> str:
    return str(mask.astype(int).tolist())
