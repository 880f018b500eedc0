"""How much an archive may hold, and refusing one that holds more."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

from subsetlab.core.datasets import listing
from subsetlab.core.datasets.archive_formats import DAMAGE, is_zip, members, split_name
from subsetlab.core.datasets.listing import is_litter, suffix_of
from subsetlab.core.images.files import HugeFileError, open_file
from subsetlab.core.images.formats import HEAD_BYTES, IMAGE_SUFFIXES

MAX_UNPACKED_BYTES = 200 * 2**30
MAX_NESTING = 4  # archives within archives, counting the outermost
# Past the allowance, an archive may unpack to this many times its own size. Photographs hardly
# shrink; an archive made to fill the disk shrinks a thousandfold.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE = 2**30


def expands_too_far(packed: int, unpacked: int) -> bool:
    return unpacked > max(EXPANSION_ALLOWANCE, MAX_EXPANSION * packed)


class Budget:
    """What some archives have unpacked to so far, held against the limits."""

    def __init__(self, archives: Sequence[Path]) -> None:
        self._archives, self.archive = archives, archives[0]  # the one being read
        self.packed = max(1, sum(path.stat().st_size for path in archives))
        self.entries = self._bytes = 0

    def survey(self) -> None:
        """Refuse what the files' sizes and a zip's directory give away, before reading any more."""
        self.check(0, self.packed)
        images = 0
        for archive in self._archives:
            self.archive = archive
            with open_file(archive) as file:
                if is_zip(file.read(HEAD_BYTES)):
                    file.seek(0)
                    images += self._count_images(file)
            self.check_images(images)

    def _count_images(self, file: IO[bytes]) -> int:
        images = 0
        try:
            for member in members(file, self.spend):
                parts = split_name(member.name)
                if parts and not is_litter(parts):
                    images += suffix_of(parts[-1]) in IMAGE_SUFFIXES
        except HugeFileError:
            raise
        except DAMAGE:  # unpacking reports it
            pass
        return images

    def spend(self, entries: int, size: int) -> None:
        self.check(entries, size)
        self.entries += entries
        self._bytes += size

    def check(self, more_entries: int, more_bytes: int) -> None:
        unpacked = self._bytes + more_bytes
        if self.entries + more_entries > listing.MAX_ENTRIES:
            self._refuse(f"it holds more than the limit of {listing.MAX_ENTRIES:,} files")
        if unpacked > MAX_UNPACKED_BYTES:
            self._refuse(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB")
        if expands_too_far(self.packed, unpacked):
            self._refuse(f"it unpacks to more than the limit of {MAX_EXPANSION} times its size")

    def check_images(self, count: int) -> None:
        if count > listing.MAX_IMAGES:
            self._refuse(f"it holds more than the limit of {listing.MAX_IMAGES:,} images")

    def _refuse(self, cause: str) -> None:
        raise HugeFileError(self.archive, cause)
