"""An ``.npz`` file with a JSON description inside, read without trusting any of it."""

import io
import json
import math
import struct
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subsetlab.core.datasets.archive_formats import BOUNDED_METHODS
from subsetlab.core.errors import LimitError

DESCRIPTION = "model.json"
MAX_BYTES = 200_000_000  # packed, and unpacked
MAX_DESCRIPTION_BYTES = 10_000_000
MAX_MEMBERS = 1_000
_DIRECTORY_ENTRY = b"PK\x01\x02"

# What zipfile, json and NumPy raise between them on damaged input.
DAMAGE = (
    zipfile.BadZipFile, zlib.error, struct.error, tokenize.TokenError, EOFError,
    AttributeError, OSError, RuntimeError, SyntaxError, ValueError, TypeError, LookupError,
    ArithmeticError,
)  # fmt: skip


def pack(description: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """The same content always gives the same bytes."""
    members = {DESCRIPTION: json.dumps(description, indent=2, allow_nan=False).encode()}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


class ArrayArchive:
    """Raises one of ``DAMAGE`` for content that is not what ``pack`` writes."""

    def __init__(self, name: str, content: bytes) -> None:
        if content.count(_DIRECTORY_ENTRY) > MAX_MEMBERS:  # counted before zipfile lists them all
            raise LimitError(f"{name} holds over {MAX_MEMBERS:,} files, so it is not a model.")
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        members = self._archive.infolist()
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise LimitError(f"{name} unpacks to over the limit of {MAX_BYTES // 10**6} MB.")
        self._members = {member.filename: member for member in members}

    def description(self) -> Any:
        """None when there is none."""
        if DESCRIPTION not in self._members:
            return None
        if self._members[DESCRIPTION].file_size > MAX_DESCRIPTION_BYTES:
            raise ValueError("the description is too long")
        return json.loads(self._read(DESCRIPTION))

    def arrays(self) -> dict[str, NDArray[Any]]:
        names = [name for name in self._members if name.endswith(".npy")]
        return {name.removesuffix(".npy"): _array(self._read(name)) for name in names}

    def _read(self, name: str) -> bytes:
        member = self._members[name]
        if member.compress_type not in BOUNDED_METHODS:
            raise ValueError("unknown compression")
        with self._archive.open(member) as file:
            return file.read(member.file_size + 1)


def _array(content: bytes) -> NDArray[Any]:
    """Check the header against the data first: NumPy allocates whatever a header claims."""
    file = io.BytesIO(content)
    if np.lib.format.read_magic(file) != (1, 0):
        raise ValueError("unknown array format")
    with warnings.catch_warnings(action="ignore"):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != len(content) - file.tell():
        raise ValueError("an array does not match its header")
    array = np.load(io.BytesIO(content), allow_pickle=False)
    if not np.isfinite(array).all():
        raise ValueError("an array is not finite")
    return array
