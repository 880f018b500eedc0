"""Copy a collection into keep and reject folders. The originals are only read."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from subsetlab.core.datasets.archives import safe_name
from subsetlab.core.datasets.listing import UniqueNames
from subsetlab.core.errors import InputError, StorageError
from subsetlab.core.storage.atomic import replacing
from subsetlab.core.types import Progress, no_progress
from subsetlab.core.workflows.collection import Collection
from subsetlab.core.workflows.exporting import verdicts_csv
from subsetlab.core.workflows.keepers import Verdict

_DECIDERS = {"person": "by-you", "model": "by-model"}


@dataclass(frozen=True)
class Copied:
    folder: Path
    kept: int
    rejected: int
    missing: int  # decided, but the original could not be found


def copy_sorted(
    collection: Collection,
    verdicts: Sequence[Verdict],
    folder: Path,
    with_rejects: bool = True,
    progress: Progress = no_progress,
) -> Copied:
    """Fill a new or empty folder with ``keep/``, ``reject/`` and ``verdicts.csv``."""
    folder = folder.expanduser().resolve()
    paths = collection.catalog.originals()
    wanted = [v for v in verdicts if v.keep or (with_rejects and v.keep is not None)]
    present = [verdict for verdict in wanted if verdict.item in paths]
    try:
        _prepare(folder, collection, sum(paths[v.item].stat().st_size for v in present))
        names = UniqueNames()
        for done, verdict in enumerate(present):
            progress(done / len(present), f"Copying: {done:,} of {len(present):,}")
            pile = f"{'keep' if verdict.keep else 'reject'}/{_DECIDERS[verdict.decided_by]}"
            name = _file_name(collection.items[verdict.item].name, paths[verdict.item])
            target = folder / names.claim(f"{pile}/{name}")
            target.parent.mkdir(parents=True, exist_ok=True)
            _copy(paths[verdict.item], target)
    except OSError as error:
        raise StorageError(f"Could not copy into {folder}: {error.strerror}.") from error
    with replacing(folder / "verdicts.csv") as file:
        file.write(verdicts_csv(collection, verdicts))
    kept = sum(bool(verdict.keep) for verdict in present)
    return Copied(folder, kept, len(present) - kept, len(wanted) - len(present))


def _prepare(folder: Path, collection: Collection, needed: int) -> None:
    if any(folder.is_relative_to(source.root) for source in collection.sources):
        raise InputError(f"{folder} lies among the originals. Choose a folder outside them.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is already in use. Choose a new or an empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if needed > (free := shutil.disk_usage(folder).free):
        raise StorageError(f"The copies need {needed >> 20:,} MB, and {free >> 20:,} MB are free.")


def _file_name(name: str, original: Path) -> str:
    """The item's own file name, or the present file's if that has another extension."""
    last = name.replace("\\", "/").rpartition("/")[2]
    same_kind = Path(last).stem.strip(".") and Path(last).suffix == original.suffix
    return safe_name(last if same_kind else original.name)


def _copy(original: Path, target: Path) -> None:
    try:
        shutil.copy2(original, target)
    except OSError:
        target.unlink(missing_ok=True)  # half a photograph must not pass for a copy
        raise
