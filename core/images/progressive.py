"""A short cut for small copies of progressive JPEGs.

At an eighth of its size, a JPEG is little more than the mean of each block. A progressive file
keeps those means in scans of their own, so the scans of detail need not be decoded at all.
"""

import re

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # not a stuffed byte, a restart or padding
_START_OF_SCAN, _END_OF_IMAGE = 0xDA, 0xD9


def without_detail(jpeg: bytes) -> bytes:
    """The file with only its scans of block means; or all of it, if it is cut short."""
    kept, position = [jpeg[:2]], 2
    marker = _MARKER.search(jpeg, position)
    while marker:
        start, kind = marker.start(), marker[0][1]
        if kind == _END_OF_IMAGE:
            return b"".join([*kept, marker[0]])
        header_end = start + 2 + max(2, int.from_bytes(jpeg[start + 2 : start + 4]))
        marker = _MARKER.search(jpeg, header_end)
        # A scan's header ends with its first coefficient, its last, and their precision.
        if marker and (kind != _START_OF_SCAN or jpeg[header_end - 3] == 0):
            kept.append(jpeg[start : marker.start()])
    return jpeg
