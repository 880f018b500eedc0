"""Hand an album to a photographer's tools: as sorted copies, or as ratings beside the originals."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from subsetlab.core.album import xmp
from subsetlab.core.album.exporting import verdicts_csv
from subsetlab.core.album.keepers import Verdict
from subsetlab.core.atomic import replacing
from subsetlab.core.datasets.archives import safe_name
from subsetlab.core.datasets.listing import Siblings, UniqueNames, is_library, suffix_of
from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.paths import SAMPLE_DATA
from subsetlab.core.projects.collection import Collection
from subsetlab.core.types import Progress, no_progress

_DECIDERS = {"person": "by-you", "model": "by-model"}
_NOT_OURS = "the folder belongs to a program, so only copies can be rated"
_STARS = {"person": 5, "model": 4}


@dataclass
class Report:
    folder: Path | None = None
    kept: int = 0
    rejected: int = 0
    missing: list[str] = field(default_factory=list)  # decided, but the original was not found
    unrated: dict[str, list[str]] = field(default_factory=dict)  # the files, by cause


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
    report, names = Report(folder), UniqueNames()
    try:
        photos = [
            (verdict, path, siblings(path.parent).companions(path.name))
            for verdict, path in _found(collection, wanted, report)
        ]
        files = (path.with_name(name) for _, path, rest in photos for name in (path.name, *rest))
        _prepare(folder, collection, sum(file.stat().st_size for file in files))
        for done, (verdict, path, companions) in enumerate(photos):
            progress(done / len(photos), f"Copying: {done:,} of {len(photos):,}")
            pile = f"{'keep' if verdict.keep else 'reject'}/{_DECIDERS[verdict.decided_by]}"
            # Claimed without its suffix, so that no two photographs share a sidecar's name.
            stem = names.claim(f"{pile}/{_stem(collection, verdict.item, path)}.x")[:-2]
            (folder / pile).mkdir(parents=True, exist_ok=True)
            copies = [
                folder / f"{stem}{name[len(path.stem) :]}" for name in (path.name, *companions)
            ]
            for name, copy in zip((path.name, *companions), copies, strict=True):
                _copy(path.with_name(name), copy)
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
    report, paths, siblings = Report(), collection.catalog.originals(), cache(Siblings.of_folder)
    _found(collection, [verdict for verdict in verdicts if _rating(verdict)], report)
    for done, verdict in enumerate(verdicts):  # all, since an earlier rating may need taking back
        progress(done / len(verdicts), f"Writing ratings: {done:,} of {len(verdicts):,}")
        if (path := paths.get(verdict.item)) is None:
            continue
        if not (path.is_relative_to(SAMPLE_DATA) or any(map(is_library, path.parent.parts))):
            _rate(path, siblings(path.parent), verdict, overrule, report)
        elif _rating(verdict):
            report.unrated.setdefault(_NOT_OURS, []).append(path.name)
    return report


def _rating(verdict: Verdict) -> int:
    if verdict.keep:
        return _STARS[verdict.decided_by]
    return xmp.REJECTED if verdict.reviewed else 0


def _rate(
    photo: Path, siblings: Siblings, verdict: Verdict, overrule: bool, report: Report
) -> None:
    """Rate a photograph in each of its sidecars: programs differ in which name they read."""
    rating, own = _rating(verdict), f"{photo.name}.xmp"
    names = [name for name in siblings.companions(photo.name) if suffix_of(name) == ".xmp"]
    if siblings.namesakes(photo.name):  # a.xmp would speak for both a.jpg and a.png
        names = [name for name in names if name.lower() != f"{photo.stem}.xmp".lower()] or [own]
    for sidecar in map(photo.with_name, names or [f"{photo.stem}.xmp"]):
        try:
            before = sidecar.read_bytes() if sidecar.exists() else b""
            if (after := xmp.with_rating(before, rating, overrule)) != before:
                with replacing(sidecar) as file:
                    file.write(after)
        except (InputError, StorageError, OSError) as error:
            if rating:
                report.unrated.setdefault(str(error).rstrip("."), []).append(sidecar.name)


def _found(
    collection: Collection, verdicts: Sequence[Verdict], report: Report
) -> list[tuple[Verdict, Path]]:
    """Those whose originals are there. The report counts them, and names the others."""
    paths = collection.catalog.originals()
    found = [(verdict, paths[verdict.item]) for verdict in verdicts if verdict.item in paths]
    report.kept = sum(bool(verdict.keep) for verdict, _ in found)
    report.rejected = len(found) - report.kept
    report.missing = [collection.file_name(v.item) for v in verdicts if v.item not in paths]
    return found


def _prepare(folder: Path, collection: Collection, needed: int) -> None:
    if any(folder.is_relative_to(source.root) for source in collection.sources):
        raise InputError(f"{folder} lies among the originals. Choose a folder outside them.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is already in use. Choose a new or an empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if needed > (free := shutil.disk_usage(folder).free):
        raise StorageError(f"The copies need {needed >> 20:,} MB, and {free >> 20:,} MB are free.")


def _stem(collection: Collection, item: int, original: Path) -> str:
    """From the name that the file goes by: in an opened export, the file itself is numbered."""
    name = Path(collection.file_name(item).replace("\\", "/").rpartition("/")[2])
    usable = name.stem.strip(".") and name.suffix == original.suffix
    return safe_name(f"{name.stem if usable else original.stem}.x")[:-2]


def _copy(original: Path, target: Path) -> None:
    try:
        shutil.copy2(original, target)
    except OSError:
        target.unlink(missing_ok=True)  # half a photograph must not pass for a copy
        raise
