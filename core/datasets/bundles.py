"""A small public data set, read into memory from its folder or its archive alike."""

import io
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from PIL import Image

from subsetlab.core.datasets.archive_formats import DAMAGE, has_archive_name, members
from subsetlab.core.datasets.listing import is_litter_file, is_litter_folder
from subsetlab.core.errors import InputError, LimitError

MAX_BYTES = 2**29
MAX_FILES = 50_000
MAX_PIXELS = 1024 * 1024


def read_bundle(data: Path, name: str) -> dict[PurePosixPath, bytes]:
    """Every file of the folder ``data/name``, or of an archive such as ``data/name.tar.gz``."""
    if not data.is_dir():
        raise InputError(f"{data} is not a folder. Give the folder that holds {name}.tar.gz.")
    archives = sorted(path for path in data.glob(f"{name}.*") if has_archive_name(path.name))
    if (data / name).is_dir():
        entries = _folder_entries(data / name)
    elif archives:
        entries = _archive_entries(archives[0])
    else:
        raise InputError(f"{data} holds neither a folder {name} nor the archive {name}.tar.gz.")
    files: dict[PurePosixPath, bytes] = {}
    total = 0
    for path, content in entries:
        total += len(content)
        if total > MAX_BYTES or len(files) >= MAX_FILES:
            raise LimitError(f"{name} is over {MAX_BYTES >> 20} MB or {MAX_FILES:,} files.")
        if not is_litter_file(path.name) and not any(map(is_litter_folder, path.parts[:-1])):
            files[path] = content
    return dict(sorted(files.items()))


def open_picture(path: PurePosixPath, content: bytes) -> Image.Image:
    """As stored, without EXIF rotation, since boxes refer to the stored pixels."""
    try:
        image = Image.open(io.BytesIO(content), formats=["JPEG", "PNG"])
        if image.width * image.height <= MAX_PIXELS:
            return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable JPEG or PNG image.") from error
    raise LimitError(f"{path} is over this study's limit of {MAX_PIXELS:,} pixels.")


def _folder_entries(folder: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                size = min(path.stat().st_size, MAX_BYTES) + 1
                yield PurePosixPath(path.relative_to(folder).as_posix()), file.read(size)


def _archive_entries(archive: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    with archive.open("rb") as file:
        try:
            for member in members(file, lambda count, size: None):
                if not member.obstacle and not member.name.endswith("/"):
                    with member.open() as content:
                        size = min(member.size, MAX_BYTES) + 1
                        yield PurePosixPath(member.name), content.read(size)
        except DAMAGE as error:
            raise InputError(f"{archive} cannot be read as an archive: {error}.") from error
