"""Clustering that gives the same answer on every run."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2

from subsetlab.core.types import FloatArray, IndexArray


def k_means(points: FloatArray, count: int, rng: np.random.Generator, starts: int) -> IndexArray:
    """The tightest of several k-means clusterings, numbered from 0 with none empty."""
    count = min(count, len(np.unique(points.round(9), axis=0)))
    best, least = np.zeros(len(points), dtype=np.intp), np.inf
    for _ in range(starts if count > 1 else 0):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "One of the clusters is empty")
            centres, labels = kmeans2(points, count, iter=12, minit="++", seed=rng)
        spread = ((points - centres[labels]) ** 2).sum()
        if spread < least:
            best, least = labels, spread
    return np.unique(best, return_inverse=True)[1]
