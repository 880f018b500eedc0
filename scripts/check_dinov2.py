"""Check our DINOv2 against the reference implementation, from image file to features.

    pip install torch transformers
    python scripts/check_dinov2.py [FOLDER | ARCHIVE | IMAGE ...]

It takes a few images from each source, by default the built-in faces, and fails if any cosine is
under 0.999. The reference gets every image at full size, and uses its own preprocessing.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from transformers import BitImageProcessorPil, Dinov2Model

from subsetlab import embed, load_image
from subsetlab.core.datasets.sources import list_source
from subsetlab.core.features.dinov2 import REPOSITORY
from subsetlab.core.paths import SAMPLE_DATA

TARGET = 0.999
IMAGES_PER_SOURCE = 8


def main() -> int:
    processor = BitImageProcessorPil.from_pretrained(REPOSITORY)
    model = Dinov2Model.from_pretrained(REPOSITORY).eval()
    passed = True
    print("| source | images | lowest cosine | target |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        os.environ["SUBSETLAB_CACHE"] = scratch  # cached features would prove nothing
        for source in map(Path, sys.argv[1:] or [SAMPLE_DATA / "faces"]):
            files = list_source(source, Path(scratch)).files
            if not files:
                sys.exit(f"{source} holds no images.")
            step = max(1, len(files) // IMAGES_PER_SOURCE)
            paths = [file.path for file in files[::step][:IMAGES_PER_SOURCE]]
            inputs = processor(images=[load_image(path) for path in paths], return_tensors="pt")
            ours = torch.from_numpy(embed(paths, "dinov2"))
            cosines = torch.cosine_similarity(ours, model(**inputs).pooler_output).numpy()
            passed &= bool(np.all(cosines >= TARGET))
            print(f"| {source.name} | {len(paths)} | {cosines.min():.6f} | ≥ {TARGET} |")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
