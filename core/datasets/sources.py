"""A user's folder, archive or single image, as a list of files to import."""

from dataclasses import dataclass
from pathlib import Path

from subsetlab.core.datasets.archive_formats import has_archive_name, looks_like_archive
from subsetlab.core.datasets.archives import unpack
from subsetlab.core.datasets.cmu_names import as_cmu
from subsetlab.core.datasets.folders import FolderScan
from subsetlab.core.datasets.listing import Listing, Rejected, SourceFile, suffix_of
from subsetlab.core.images.digest import file_digest
from subsetlab.core.images.files import BadFileError, display_name, open_file
from subsetlab.core.images.formats import HEAD_BYTES, IMAGE_SUFFIXES, UNSUPPORTED, looks_like_image
from subsetlab.core.images.thumbnails import thumbnail_and_size
from subsetlab.core.types import Progress, no_progress

__all__ = [
    "ImageRecord",
    "Listing",
    "Rejected",
    "SourceFile",
    "find_images",
    "inspect_file",
    "list_source",
]


@dataclass(frozen=True)
class ImageRecord:
    file: SourceFile
    digest: str
    width: int  # upright
    height: int
    thumbnail: bytes


def list_source(source: Path, unpack_to: Path, progress: Progress = no_progress) -> Listing:
    """List a source's images without decoding them. An archive is unpacked under ``unpack_to``.

    The CMU faces are recognised, and give one file per photograph. The list may be empty.
    """
    found = find_images(source, unpack_to, progress)
    return as_cmu(found) or found


def find_images(source: Path, unpack_to: Path, progress: Progress = no_progress) -> Listing:
    """Every image file in a source, whatever data set it may be."""
    source = Path(source).expanduser().absolute()
    if source.is_dir():
        return _list_folder(source.resolve(), unpack_to, progress)
    with open_file(source) as file:
        head = file.read(HEAD_BYTES)
    suffix = suffix_of(source.name)
    if suffix in UNSUPPORTED:
        raise BadFileError(source, UNSUPPORTED[suffix])
    if not looks_like_image(head):
        if looks_like_archive(head) or has_archive_name(source.name):
            return _list_archives([source], [], unpack_to, progress)
        if suffix not in IMAGE_SUFFIXES:
            raise BadFileError(source, "it is not a folder, an image, or a zip or tar archive")
    root = source.parent.resolve()
    return Listing(root, [SourceFile(root / source.name, display_name(source.name))])


def inspect_file(file: SourceFile) -> ImageRecord | Rejected:
    """Decode and hash one file. A file that cannot be used comes back with its cause."""
    try:
        thumbnail, width, height = thumbnail_and_size(file.path)
        digest = file_digest(file.path)
    except BadFileError as error:
        return Rejected(file.name, error.cause)
    return ImageRecord(file, digest, width, height, thumbnail)


def _list_folder(root: Path, unpack_to: Path, progress: Progress) -> Listing:
    scan = FolderScan(root, progress)
    if scan.archives and not scan.files:
        paths = sorted(archive.path for archive in scan.archives)
        return _list_archives(paths, scan.rejected, unpack_to, progress)
    cause = "an archive among loose images is not unpacked; add it on its own"
    archives = [Rejected(archive.name, cause) for archive in scan.archives]
    return Listing(root, scan.files, scan.rejected + archives)


def _list_archives(
    archives: list[Path], rejected: list[Rejected], unpack_to: Path, progress: Progress
) -> Listing:
    root, left_out = unpack(archives, unpack_to, progress)
    scan = FolderScan(root, lambda _share, message: progress(1.0, message))
    return Listing(root, scan.files, rejected + left_out + scan.rejected)
