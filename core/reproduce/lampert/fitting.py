"""Train any of the methods that score a label by w·ψ(x, y)."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from subsetlab.core.learners.mlsp import MLSP, baselines
from subsetlab.core.learners.mlsp.spaces import Cost, CostOption, Labels, Space
from subsetlab.core.solver.cutting_plane import train
from subsetlab.core.types import FloatArray, Progress

TOLERANCE = 0.01


@dataclass(frozen=True)
class JointFit:
    weights: FloatArray
    intercept: float = 0.0
    facts: dict[str, Any] = field(default_factory=dict)


def fit_joint(
    method: str,
    setting: float,
    label_space: Any,
    inputs: Iterable[Any],
    truths: list[Labels],
    cost: CostOption,
    progress: Progress,
    **bound_limits: Any,
) -> JointFit:
    """``setting`` is C, or JKSE's ν. ``bound_limits`` go to MLSP's ``risk_bound``."""
    inputs = list(inputs)
    if method == "MLSP":
        model = MLSP(setting, tol=TOLERANCE, cost=cost, label_space=label_space)
        with warnings.catch_warnings(action="ignore"):  # the tables show the gap and the scores
            model._fit(inputs, truths, progress)
        facts = {"gap": model.gap_, "bound": str(model.risk_bound(**bound_limits))}
        return JointFit(model.coef_, model.intercept_, facts)
    space = Space(label_space)
    if method == "JKSE":
        return JointFit(baselines.train_jkse(space, inputs, truths, setting))
    examples = (space, inputs, truths, Cost.parse(cost))
    if method == "SSVM":
        result = baselines.train_ssvm(*examples, setting, TOLERANCE, progress)
    else:
        result = train(baselines.PowerSetProblem(*examples), setting, TOLERANCE, progress)
    return JointFit(result.weights, facts={"gap": result.gap})
