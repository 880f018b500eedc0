"""Compute the features that ship: python scripts/embed_samples.py [images|vocabulary].

Run it after drawing the collections again, editing the vocabulary or raising a kind's version.
The networks' vectors are stored in half precision, which is far finer than their 8-bit products.
"""

import argparse

import numpy as np

from subsetlab.core.datasets.builtin import drawn_blocks, drawn_faces
from subsetlab.core.features import siglip2, text
from subsetlab.core.features.cache import shipped_path
from subsetlab.core.features.embedding import embed_known
from subsetlab.core.features.kinds import CLASSIC, DINOV2, SIGLIP2
from subsetlab.core.images.files import file_digest

PRECISIONS = {CLASSIC: np.float32, DINOV2: np.float16, SIGLIP2: np.float16}


def images() -> None:
    paths = [file.path for listing in (drawn_faces(), drawn_blocks()) for file in listing.files]
    digests = [file_digest(path) for path in paths]
    for kind, precision in PRECISIONS.items():
        print(f"{kind.title}: {len(paths)} images", flush=True)
        shipped_path(kind).unlink(missing_ok=True)  # or its vectors would be given back
        vectors = embed_known(list(zip(digests, paths, strict=True)), kind)
        np.savez_compressed(shipped_path(kind), digests=digests, vectors=vectors.astype(precision))


def vocabulary() -> None:
    words = list(text.words())
    print(f"Vocabulary: {len(words)} words", flush=True)
    vectors = np.array(siglip2.describe_texts(words), np.float16)
    praise = np.mean(siglip2.describe_texts(text.PRAISE.split()), axis=0).astype(np.float16)
    np.savez_compressed(text.VECTORS_FILE, words=words, vectors=vectors, praise=praise)


def main() -> None:
    steps = {"images": images, "vocabulary": vocabulary}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=steps)
    only = parser.parse_args().only
    for name in [only] if only else steps:
        steps[name]()


if __name__ == "__main__":
    main()
