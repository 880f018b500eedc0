"""The experiments of Guo and Gomes (IJCAI 2009)."""

from subsetlab.core.evaluation.guo_gomes.study import run

__all__ = ["run"]
