"""Which grid a round shows at each turn. All of it follows from the seed."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from subsetlab.core.classroom.class_folder import Round
from subsetlab.core.classroom.images import ClassImages
from subsetlab.core.classroom.study_file import Study
from subsetlab.core.cycle.record import Sampler, ShownGrid
from subsetlab.core.cycle.sampling import draw

_CHECK_PICKS = 2  # where the study allows any number
_GAP_BEFORE_REPEAT = 3  # the last trials are too fresh in memory to be repeated


class Trial(NamedTuple):
    sampler: Sampler = "random"
    repeat_of: int | None = None  # the number of the trial that it shows again
    expected: tuple[int, ...] = ()  # the positions that an attention check asks for


def trial_of(task: Round, number: int) -> Trial:
    return schedule(task.study)[number - 1] if task.study else Trial()


@lru_cache(maxsize=16)
def schedule(study: Study) -> tuple[Trial, ...]:
    """Practice; the trials, with one check in each equal stretch of them; then the repeats."""
    rng = np.random.default_rng([study.seed, 0])
    body = [Trial()] * (study.trials + study.attention_checks)
    if study.attention_checks:
        asked = study.pick or min(_CHECK_PICKS, study.grid_size - 1)
        for stretch in np.array_split(np.arange(len(body)), study.attention_checks):
            expected = sorted(draw(np.arange(study.grid_size), asked, rng))
            body[rng.choice(stretch)] = Trial("attention", expected=tuple(expected))
    trials = [Trial("practice")] * study.practice + body
    main = [number for number, trial in enumerate(trials, start=1) if trial.sampler == "random"]
    early = main[: max(study.repeats, study.trials - _GAP_BEFORE_REPEAT)]
    repeated = sorted(draw(early, study.repeats, rng))
    return (*trials, *(Trial("repeat", number) for number in repeated))


def grid_for(task: Round, images: ClassImages, number: int, own_seed: int) -> ShownGrid:
    """The round's grid of this number, in an order of the student's own, new for a repeat."""
    trial, seed = trial_of(task, number), task.seed if task.same_grids else task.seed + own_seed
    # A study's grids must not depend on the order in which another lab's computer read the files.
    pool = images.by_content if task.study else np.arange(len(images.items))
    items = draw(pool, task.grid_size, np.random.default_rng([seed, trial.repeat_of or number]))
    shuffled = np.random.default_rng([seed, number, own_seed]).permutation(items)
    return ShownGrid(tuple(shuffled.tolist()), trial.sampler, seed)


def wording(task: Round, number: int, rule: str) -> tuple[str, str]:
    """The question above this grid, and the words for its place in the round."""
    if (study := task.study) is None:
        return f"Your rule: {rule}" if rule else task.prompt, f"grid {number}"
    trial = trial_of(task, number)
    if trial.sampler == "practice":
        return study.question, f"Practice {number} of {study.practice}"
    place = f"Grid {number - study.practice} of {study.length - study.practice}"
    if trial.expected:
        numbers = ", ".join(str(position + 1) for position in trial.expected)
        return study.attention_text.replace("{numbers}", numbers), place
    return study.question, place
