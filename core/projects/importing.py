"""From a typed path or dropped files to the catalog, in batches so labelling can start early."""

import hashlib
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path

from subsetlab.core.atomic import replacing
from subsetlab.core.datasets import builtin
from subsetlab.core.datasets.archives import safe_name
from subsetlab.core.datasets.cmu_names import as_cmu
from subsetlab.core.datasets.listing import Listing, Rejected, Siblings, SourceFile
from subsetlab.core.datasets.sources import FolderScan, inspect_file, list_source
from subsetlab.core.errors import InputError
from subsetlab.core.images.files import file_digest
from subsetlab.core.images.metadata import capture_time
from subsetlab.core.images.thumbnails import same_picture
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
_SAMPLED_FILES = 24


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
    changed, earlier = {file.path for file in files}, dict[str, list[int]]()
    for stored in catalog.files() if files else ():
        if stored.path is None or stored.path in changed:
            earlier.setdefault(Path(stored.name).name, []).append(stored.item)
    held_people = _held_back_people(listing)
    read = partial(_read, catalog, catalog.sizes(), earlier, listing.root, held_people)
    with ThreadPoolExecutor(_READERS) as readers:
        for start in range(0, len(files), _BATCH):
            progress(start / len(files), f"Reading images: {start:,} of {len(files):,}")
            catalog.add_files(source, list(readers.map(read, files[start : start + _BATCH])))
            added()
    catalog.forget_moved()
    catalog.mark_complete(source)


def read_capture_times(catalog: Catalog, progress: Progress) -> None:
    """Store the capture times that are lacking. A file that is out of reach is tried next time."""
    items, siblings, times = catalog.untimed(), cache(Siblings.of_folder), {}
    paths = catalog.originals() if items else {}
    for done, item in enumerate(items):
        progress(done / len(items), "Reading when the photographs were taken")
        with suppress(OSError):
            if path := paths.get(item):
                sidecars = siblings(path.parent).own_sidecars(path.name)
                times[item] = capture_time(path, [*map(path.with_name, sidecars)])
    if times:
        catalog.add_capture_times(times)


def sampled_digests(files: Sequence[SourceFile]) -> list[str]:
    """The digests of a few files from all over the list."""
    digests = []
    for file in files[:: max(1, len(files) // _SAMPLED_FILES)]:
        with suppress(InputError):
            digests.append(file_digest(file.path))
    return digests


def check_relink(catalog: Catalog, folder: Path, progress: Progress) -> None:
    """Refuse a folder that holds none of the lost images, or mostly images of something else."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    listing = Listing(folder, FolderScan(folder, progress).files)
    files = (as_cmu(listing) or listing).files
    sizes, found = catalog.sizes(), {None, *catalog.originals()}
    likely = ([file] for file in files if file_stamp(file.path)[0] in sizes)
    digests = chain.from_iterable(map(sampled_digests, likely))
    advice = "Nothing was changed. To bring in new images, use Add images."
    if all(catalog.item_with(digest) in found for digest in digests):
        raise InputError(f"{folder} holds none of the missing images. {advice}")
    items = [catalog.item_with(digest) for digest in sampled_digests(files)]
    if 2 * items.count(None) > len(items):
        raise InputError(f"Most images in {folder} are not this project's. {advice}")


def _read(
    catalog: Catalog,
    sizes: set[int],
    earlier: dict[str, list[int]],
    root: Path,
    held_people: set[str] | None,
    file: SourceFile,
) -> FileEntry:
    """One file's entry. ``earlier`` has, by file name, the items whose files changed or went."""
    size, modified = file_stamp(file.path)
    entry = partial(FileEntry, file.path.relative_to(root), file.name, size, modified)
    if size in sizes:  # perhaps moved or copied, and then it need not be decoded again
        with suppress(InputError):
            if (item := catalog.item_with(file_digest(file.path))) is not None:
                return entry(item=item)
    image = inspect_file(file)
    if isinstance(image, Rejected):
        return entry(cause=image.cause)
    if (items := earlier.get(Path(file.name).name)) and catalog.item_with(image.digest) is None:
        for item in items:
            if same_picture(catalog.thumbnail(item), image.thumbnail):
                return entry(image=image, item=item)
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
