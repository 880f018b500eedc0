"""Hand an album to a photographer's tools: as sorted copies, or as ratings beside the originals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from subsetlab.core.album import xmp
from subsetlab.core.album.exporting import verdicts_csv
from subsetlab.core.album.keepers import DELETED, Verdict
from subsetlab.core.atomic import replacing
from subsetlab.core.datasets.archives import safe_name
from subsetlab.core.datasets.listing import Siblings, UniqueNames, is_library, suffix_of
from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.images.metadata import read_metadata
from subsetlab.core.labelling.exporting import copy_file, prepare_folder
from subsetlab.core.paths import SAMPLE_DATA
from subsetlab.core.projects.collection import Collection
from subsetlab.core.projects.project_folder import holds_copies
from subsetlab.core.types import Progress, no_progress

_DECIDERS = {"person": "by-you", "model": "by-model"}
_NOT_OURS = "the folder belongs to a program, so only copies can be rated"
_OUR_COPIES = "it came from an archive or was dropped here, so make sorted copies to rate it"
_THEIRS = "the rating given in another program was kept"
_STARS = {"person": 5, "model": 4}


@dataclass
class Report:
    folder: Path | None = None
    kept: int = 0
    rejected: int = 0
    missing: list[str] = field(default_factory=list)  # decided, but the original was not found
    unrated: dict[str, list[str]] = field(default_factory=dict)  # the files, by cause

    def count(self, verdict: Verdict) -> None:
        self.kept += bool(verdict.keep)
        self.rejected += not verdict.keep


def copy_sorted(
    collection: Collection,
    verdicts: Sequence[Verdict],
    folder: Path,
    with_rejects: bool = True,
    with_ratings: bool = True,
    overrule: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """Fill a new or empty folder with ``keep/``, ``reject/`` and ``verdicts.csv``.

    Each photograph's RAW file and sidecars go with it. ``overrule`` replaces earlier ratings.
    """
    folder, siblings = folder.expanduser().resolve(), cache(Siblings.of_folder)
    wanted = [v for v in verdicts if v.keep or (with_rejects and v.keep is not None)]
    deleted = [verdict for verdict in verdicts if verdict.reason == DELETED]
    report, names, paths = Report(folder), UniqueNames(), collection.catalog.originals()
    report.missing = [collection.file_name(v.item) for v in wanted + deleted if v.item not in paths]
    try:
        photos = [
            (verdict, path, siblings(path.parent).companions(path.name))
            for verdict in wanted
            if (path := paths.get(verdict.item))
        ]
        files = (path.with_name(name) for _, path, rest in photos for name in (path.name, *rest))
        prepare_folder(folder, collection, sum(file.stat().st_size for file in files))
        for done, (verdict, path, companions) in enumerate(photos):
            progress(done / len(photos), f"Copying: {done:,} of {len(photos):,}")
            pile = f"{'keep' if verdict.keep else 'reject'}/{_DECIDERS[verdict.decided_by]}"
            endings = [name[len(path.stem) :] for name in (path.name, *companions)]
            stem = _free_stem(names, f"{pile}/{_stem(collection, verdict.item, path)}", endings)
            (folder / pile).mkdir(parents=True, exist_ok=True)
            copies = [folder / f"{stem}{ending}" for ending in endings]
            for name, copy in zip((path.name, *companions), copies, strict=True):
                copy_file(path.with_name(name), copy)
            report.count(verdict)
            if with_ratings:
                _rate(copies[0], Siblings(copy.name for copy in copies), verdict, overrule, report)
    except OSError as error:
        raise StorageError(f"Could not copy into {folder}: {error.strerror}.") from error
    with replacing(folder / "verdicts.csv") as file:
        file.write(verdicts_csv(collection, verdicts))
    return report


def rate_originals(
    collection: Collection,
    verdicts: Sequence[Verdict],
    overrule: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """Write ratings into sidecars beside the originals. No photograph is opened for writing."""
    report, siblings = Report(), cache(Siblings.of_folder)
    database = collection.catalog.database.path or Path()
    paths = defaultdict(list)  # by item: exact duplicates give several
    for file in collection.catalog.files():
        if file.path:
            paths[file.item].append(file.path)
    wanted = (v for v in verdicts if _rating(v) or v.reason == DELETED)
    report.missing = [collection.file_name(v.item) for v in wanted if not paths[v.item]]
    copies = [s.root for s in collection.sources if holds_copies(database.parent, s.root)]

    def rate(path: Path, verdict: Verdict) -> bool:
        if any(map(path.is_relative_to, copies)):
            cause = _OUR_COPIES
        elif path.is_relative_to(SAMPLE_DATA) or any(map(is_library, path.parent.parts)):
            cause = _NOT_OURS
        else:
            return _rate(path, siblings(path.parent), verdict, overrule, report)
        if _rating(verdict):
            report.unrated.setdefault(cause, []).append(path.name)
        return False

    for done, verdict in enumerate(verdicts):  # all, since an earlier rating may need taking back
        progress(done / len(verdicts), f"Writing ratings: {done:,} of {len(verdicts):,}")
        rated = [rate(path, verdict) for path in paths[verdict.item]]
        if any(rated) and _rating(verdict):
            report.count(verdict)
    return report


def _rating(verdict: Verdict) -> int:
    """The stars to write, ``xmp.REJECTED``, or 0 for none."""
    if verdict.keep:
        return _STARS[verdict.decided_by]
    return xmp.REJECTED if verdict.reviewed else 0


def _rate(
    photo: Path, siblings: Siblings, verdict: Verdict, overrule: bool, report: Report
) -> bool:
    """Rate a photograph in each of its sidecars, as programs differ in which name they read.

    Returns whether that was done. The report says why not.
    """
    rating, files = _rating(verdict), [photo.name, *siblings.raws(photo.name)]
    names = [name for name in siblings.own_sidecars(photo.name) if suffix_of(name) == ".xmp"]
    if not (rating or names):
        return False
    shared = f"{photo.stem}.xmp"
    try:
        before = {name: photo.with_name(name).read_bytes() for name in names}
        ratings = (xmp.rating_inside(read_metadata(photo.with_name(name))) for name in files)
        inside = next(filter(None, ratings), 0)
        flagged = rating == xmp.REJECTED and any(map(xmp.is_flagged_as_pick, before.values()))
        theirs = inside or flagged or any(map(xmp.persons_rating, before.values()))
        if rating and theirs and not overrule:
            report.unrated.setdefault(_THEIRS, []).append(photo.name)
            rating = 0
        existing = {name.lower(): content for name, content in before.items()}
        first = f"{photo.name}.xmp" if siblings.namesakes(photo.name) else shared
        wanted = [] if names else [first]
        # darktable reads a.xmp only where its own a.jpg.xmp is missing, and there it takes a
        # rejection for "one more star". So it gets its own, with all else that a.xmp holds.
        if rating == xmp.REJECTED:
            wanted += [f"{name}.xmp" for name in files]
        seed = existing.get(shared.lower(), b"")
        before |= {name: seed for name in wanted if rating and name.lower() not in existing}
        after = {
            name: xmp.with_rating(content, verdict.question, rating, overrule, inside)
            for name, content in before.items()
        }
        for name, content in after.items():
            if content != before[name] or name not in names:
                with replacing(photo.with_name(name)) as file:
                    file.write(content)
    except (InputError, StorageError, OSError) as error:
        report.unrated.setdefault(str(error).rstrip("."), []).append(photo.name)
        return False
    return bool(rating)


def _free_stem(names: UniqueNames, wanted: str, endings: Sequence[str]) -> str:
    """A stem that no other photograph has, so that none shares or overwrites a sidecar."""
    versions = {ending.partition(".")[0] for ending in endings} - {""}  # "_01", of a_01.jpg.xmp
    while True:
        stem = names.claim(f"{wanted}.x")[:-2]
        if all(names.claim(f"{stem}{version}.x") == f"{stem}{version}.x" for version in versions):
            return stem


def _stem(collection: Collection, item: int, original: Path) -> str:
    """From the name that the file goes by: in an opened export, the file itself is numbered."""
    name = Path(collection.file_name(item).replace("\\", "/").rpartition("/")[2])
    usable = name.stem.strip(".") and name.suffix == original.suffix
    return safe_name(f"{name.stem if usable else original.stem}.x")[:-2]
