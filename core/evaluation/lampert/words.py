"""Turn a micrograph into a map of visual words, one for each pixel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from threadpoolctl import threadpool_limits

from subsetlab.core.evaluation.lampert.boxes import N_WORDS, Box
from subsetlab.core.types import FloatArray

_SAMPLES_PER_IMAGE = 120


@dataclass(frozen=True)
class Vocabulary:
    spread: FloatArray
    centres: FloatArray

    @classmethod
    def learn(
        cls, images: Sequence[NDArray[np.uint8]], truths: Sequence[Sequence[Box]], seed: int
    ) -> "Vocabulary":
        """Platelets cover under 1% of the pixels, so their boxes are sampled on purpose."""
        rng = np.random.default_rng(seed)
        samples = []
        for image, truth in zip(images, truths, strict=True):
            height, width = image.shape[:2]
            descriptors = _describe(image)
            for left, top, right, bottom in [(0, 0, width, height), *truth]:
                rows = rng.integers(int(top), np.ceil(bottom), _SAMPLES_PER_IMAGE)
                columns = rng.integers(int(left), np.ceil(right), _SAMPLES_PER_IMAGE)
                samples.append(descriptors[rows.clip(0, height - 1), columns.clip(0, width - 1)])
        pixels = np.concatenate(samples)
        spread = pixels.std(axis=0) + 1e-6
        clusters = KMeans(N_WORDS, n_init=1, max_iter=50, random_state=seed)
        with threadpool_limits(1):  # threads sum in any order, and a resume needs the same words
            clusters.fit(pixels / spread)
        return cls(spread, clusters.cluster_centers_)

    def words(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        descriptors = (_describe(image) / self.spread).reshape(-1, len(self.spread))
        nearest = pairwise_distances_argmin(descriptors, self.centres)
        return nearest.astype(np.uint8).reshape(image.shape[:2])


def _describe(image: NDArray[np.uint8]) -> FloatArray:
    """Stain and its local contrast at each pixel, measured against the slide's bare glass."""
    density = -np.log(image.astype(np.float32) + 1)
    density -= np.percentile(density[::4, ::4], 15, axis=(0, 1)).astype(np.float32)
    red, green, blue = np.moveaxis(density, -1, 0)
    darkness, blueness, purpleness = green, red - blue, green - (red + blue) / 2
    channels = []
    for channel in (darkness, blueness, purpleness):
        fine = gaussian_filter(channel, 1.2)
        channels += [fine, fine - gaussian_filter(channel, 5, truncate=2.5)]
    stacked = np.stack(channels, axis=-1)
    # Without the root, the dark nuclei of white cells would claim most of the words.
    return stacked / np.sqrt(np.abs(stacked) + np.float32(0.02))
