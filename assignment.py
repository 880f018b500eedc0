"""The checks and pictures of the assignment, in which students write SVM_OS and then beat it."""

from subsetlab.core.teaching.assignment import (
    check_feature_map,
    check_learner,
    check_moody_user,
    check_most_violated,
    check_set_loss,
    check_train,
    make_grids,
    solve_qp,
)

__all__ = [
    "check_feature_map",
    "check_learner",
    "check_moody_user",
    "check_most_violated",
    "check_set_loss",
    "check_train",
    "make_grids",
    "solve_qp",
]
