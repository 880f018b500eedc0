"""The structural SVM solvers, which know a problem only by its cuts."""
