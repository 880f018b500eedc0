"""From a typed path or dropped files to the catalog, in batches so labelling can start early."""

import hashlib
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from subsetlab.core.atomic import replacing
from subsetlab.core.datasets import builtin
from subsetlab.core.datasets.archives import safe_name
from subsetlab.core.datasets.cmu_names import as_cmu
from subsetlab.core.datasets.listing import Listing, Rejected, SourceFile
from subsetlab.core.datasets.sources import FolderScan, inspect_file, list_source
from subsetlab.core.errors import InputError
from subsetlab.core.images.capture import capture_time
from subsetlab.core.images.files import file_digest
from subsetlab.core.projects.catalog import Catalog, FileEntry, Source, file_stamp
from subsetlab.core.types import Progress

Upload = tuple[str, bytes]  # a name, and the content

BUILT_IN: dict[str, tuple[str, Callable[[], Listing]]] = {
    "drawn": ("Drawn faces", builtin.drawn_faces),
    "blocks": ("Drawn blocks", builtin.drawn_blocks),
}
HELD_BACK_SHARE = 0.15
_MIN_PEOPLE = 5
_BATCH = 128
_READERS = 2


def keep_upload(folder: Path, name: str, content: bytes) -> Path:
    """Store an upload under its own name, unless a different file has that name already."""
    last = name.replace("\\", "/").rpartition("/")[2]
    path = folder / safe_name(last if last.strip(".") else "unnamed")
    if path.exists() and path.read_bytes() != content:
        path = path.with_stem(f"{path.stem} ({hashlib.sha256(content).hexdigest()[:8]})")
    with replacing(path) as file:
        file.write(content)
    return path


def list_images(path: Path, unpack_to: Path, progress: Progress) -> Listing:
    """List a folder or archive, refusing one that offers no image."""
    listing = list_source(path, unpack_to, progress)
    if not listing.files:
        example = "".join(f" {first.name}: {first.cause}." for first in listing.rejected[:1])
        raise InputError(f"No images were found in {path}.{example}")
    if listing.files[0].path == path:
        raise InputError(f"{path} is a single image. Give the folder that holds it.")
    return listing


def list_again(source: Source, progress: Progress) -> Listing:
    """A source's files as they are now; none, if its folder has gone."""
    if source.kind in BUILT_IN:
        return BUILT_IN[source.kind][1]()
    files = FolderScan(source.root, progress).files if source.root.is_dir() else []
    listing = Listing(source.root, files)
    return as_cmu(listing) or listing


def read_files(
    catalog: Catalog, source: int, listing: Listing, progress: Progress, added: Callable[[], None]
) -> None:
    """Read the files that are new or changed, calling ``added`` after each stored batch."""
    stamps = catalog.stamps(source)
    files = [
        file
        for file in listing.files
        if not stamps or stamps.get(file.path.relative_to(listing.root)) != file_stamp(file.path)
    ]
    # Shuffled, so that the images read so far are always a fair sample of the whole.
    random.Random(0).shuffle(files)
    read = partial(_read, catalog, catalog.sizes(), listing.root, _held_back_people(listing))
    with ThreadPoolExecutor(_READERS) as readers:
        for start in range(0, len(files), _BATCH):
            progress(start / len(files), f"Reading images: {start:,} of {len(files):,}")
            catalog.add_files(source, list(readers.map(read, files[start : start + _BATCH])))
            added()
    catalog.forget_moved()
    catalog.mark_complete(source)


def read_capture_times(catalog: Catalog, progress: Progress) -> None:
    """For images that were imported without theirs. One that is out of reach is asked later."""
    items, times = catalog.undetailed(), {}
    for done, item in enumerate(items):
        progress(done / len(items), "Reading when the photographs were taken")
        if path := catalog.original(item):
            times[item] = capture_time(path)
    if times:
        catalog.add_capture_times(times)


def _read(
    catalog: Catalog, sizes: set[int], root: Path, held_people: set[str] | None, file: SourceFile
) -> FileEntry:
    size, modified = file_stamp(file.path)
    entry = partial(FileEntry, file.path.relative_to(root), file.name, size, modified)
    if size in sizes:  # perhaps moved or copied, and then it need not be decoded again
        with suppress(InputError):
            if (item := catalog.item_with(file_digest(file.path))) is not None:
                return entry(item=item)
    image = inspect_file(file)
    if isinstance(image, Rejected):
        return entry(cause=image.cause)
    if held_people is None:
        return entry(image=image, held_back=int(image.digest[:8], 16) < HELD_BACK_SHARE * 16**8)
    return entry(image=image, held_back=file.group in held_people)


def _held_back_people(listing: Listing) -> set[str] | None:
    """Whole people, where there are enough of them; otherwise single images are held back."""
    people = {file.group for file in listing.files if file.group}
    if len(people) < _MIN_PEOPLE:
        return None
    ordered = sorted(people, key=lambda person: hashlib.sha256(person.encode()).digest())
    return set(ordered[: max(1, round(HELD_BACK_SHARE * len(people)))])
