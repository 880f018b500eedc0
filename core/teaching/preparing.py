"""Fetch and compute ahead whatever a class needs, trying each thing for real."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from PIL import Image

from subsetlab.core.cycle.naming import name_picks
from subsetlab.core.cycle.training import warm_up
from subsetlab.core.datasets import cmu, cmu_names
from subsetlab.core.errors import UnavailableError
from subsetlab.core.features import siglip2, text
from subsetlab.core.features.embedding import embed_images, fetch_weights
from subsetlab.core.features.kinds import KINDS
from subsetlab.core.labelling.project import Project
from subsetlab.core.teaching.lesson import Lesson
from subsetlab.core.teaching.objective import FIRST_C
from subsetlab.core.teaching.picnic import train_packers
from subsetlab.core.teaching.resources import Resources, holds_cmu
from subsetlab.core.teaching.set_loss import FEW, compare
from subsetlab.core.teaching.walkthrough import toy_walk
from subsetlab.core.types import Progress


class Need(NamedTuple):
    """Something to make ready. ``meet`` does that and says what it did, or raises why it cannot."""

    title: str
    essential: bool  # the lesson on the drawn faces cannot do without it
    meet: Callable[[Progress], str]


def needs(resources: Resources, project: Project, words: bool = False) -> Iterator[Need]:
    """Everything to make ready, each after what it uses. ``words`` adds the model for text."""
    yield Need("Drawn faces", True, partial(_drawn, resources))
    yield Need("Solver", True, _solver)
    yield Need("Lesson", True, partial(_lesson, resources))
    yield Need("DINOv2", False, partial(_weights, "dinov2"))
    if not siglip2.switched_off():
        yield Need("SigLIP 2", False, partial(_weights, "siglip2"))
    if words:
        yield Need("Any words", False, _words)
    yield Need("Project", False, partial(_project, project))
    yield Need("CMU faces", False, partial(_cmu, resources, project))


def _drawn(resources: Resources, progress: Progress) -> str:
    return f"{len(resources.drawn(progress).matrix):,} images and their features"


def _solver(progress: Progress) -> str:
    progress(0.0, "Compiling the solver")
    warm_up()
    toy_walk()
    return "compiled and run"


def _lesson(resources: Resources, progress: Progress) -> str:
    """Every step, on a lesson in memory: the lecturer's own picks and place are left alone."""
    progress(0.0, "Running through the lesson")
    with closing(Lesson(None, resources.drawn())) as lesson:
        lesson.projector.load_rehearsal()
        lesson.objective(lesson.projector).needed(FIRST_C)
        progress(0.5, "Running through the lesson")
        name_picks(lesson.faces.features, lesson.projector.run().examples)
        shortcut = lesson.shortcut
    train_packers()
    compare(FEW)
    return (
        f"ran through; the shortcut takes F1 from {shortcut.same_light.f1:.0%} "
        f"to {shortcut.light_reversed.f1:.0%}"
    )


def _weights(kind: str, progress: Progress) -> str:
    fetch_weights(kind, progress)
    embed_images([Image.new("RGB", (224, 224))], kind)
    return "the weights are here, and run"


def _words(progress: Progress) -> str:
    text.fetch_text_model(progress, texts=None)
    return "the weights for text are here"


def _project(project: Project, progress: Progress) -> str:
    collection = project.collection
    wanted = collection.kind_for(project.journal.settings().features)
    collection.work(wanted)
    while (job := collection.job) and job.running:
        progress(job.share, job.message)
        job.wait(0.1)
    if job and job.error:
        raise UnavailableError(job.error)
    kind = collection.usable_kind(wanted)
    done = f"{project.title}: {len(collection.items):,} images; features: {KINDS[kind].title}"
    if refused := len(collection.catalog.refused()):
        done += f"; {refused:,} unreadable, listed under Add photos"
    if not collection.items:
        raise UnavailableError(done)
    if kind != wanted:
        raise UnavailableError(f"{done}, which are used until the weights are here.")
    return done


def _cmu(resources: Resources, project: Project, progress: Progress) -> str:
    own = project if holds_cmu(project) else None
    if own is None:
        cmu.download_cmu(progress)
    faces = resources.read_photographs(own, progress)
    return (
        f"{len(faces.matrix):,} photographs; features: {faces.features_title}. {cmu_names.CREDIT}"
    )
