"""How training time grows with the number of examples, for Figure 4."""

from statistics import median
from time import process_time

from sklearn.base import clone

from subsetlab.core.evaluation.guo_gomes.methods import Record
from subsetlab.core.evaluation.guo_gomes.tasks import TIMED_TASK, Faces, Plan, face_data
from subsetlab.core.evaluation.protocol import as_arrays
from subsetlab.core.learners.ddpref import DDPref
from subsetlab.core.learners.svmos import SVMOS
from subsetlab.core.types import Progress, no_progress

TIMED_C = 1e-5
TIMED_ALPHA = 0.5


def time_training(
    faces: Faces, seed: int, plan: Plan, progress: Progress = no_progress
) -> list[Record]:
    """The median processor time of a fresh ``fit``, for each method and number of examples."""
    data = face_data(TIMED_TASK, faces, seed, plan)
    ground_sets, subsets = as_arrays(data.features, data.train)
    models = {"SVM_OS": SVMOS(C=TIMED_C), "DD-PREF-style": DDPref(TIMED_ALPHA)}
    for model in models.values():  # compiling is not training
        clone(model).fit(ground_sets[: plan.timed_sets[0]], subsets[: plan.timed_sets[0]])
    rows = []
    for done, count in enumerate(plan.timed_sets):
        progress(done / len(plan.timed_sets), f"{count} examples")
        for method, model in models.items():
            seconds = []
            for _ in range(plan.timing_repeats):
                started = process_time()
                clone(model).fit(ground_sets[:count], subsets[:count])
                seconds.append(process_time() - started)
            rows.append({"method": method, "examples": count, "seconds": round(median(seconds), 4)})
    return rows
