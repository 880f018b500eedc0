from subsetlab.core.solver.problem import TrainingResult

__all__ = ["TrainingResult"]
