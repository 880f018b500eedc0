"""An image's identity: the hash of its bytes."""

import hashlib
from pathlib import Path

from subsetlab.core.images.files import open_file


def file_digest(path: str | Path) -> str:
    """The file's SHA-256, in hexadecimal."""
    with open_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
