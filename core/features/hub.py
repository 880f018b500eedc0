"""Pretrained weights from the Hugging Face Hub: whole files, or checked pieces of a large one."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import TypeVar, cast

import numpy as np

from subsetlab.core import lazy
from subsetlab.core.atomic import replacing
from subsetlab.core.errors import StorageError, UnavailableError
from subsetlab.core.jobs import Job
from subsetlab.core.types import FloatArray, Progress

Result = TypeVar("Result")

TIMEOUT_SECONDS = 6.0  # for the Hub's first answer
PIECE_BYTES = 4 << 20

_STALLED_SECONDS = 60
_WAITING = "Waiting for the Hub"


def download(
    work: Callable[[Progress], Result], title: str, size: int, advice: str, progress: Progress
) -> Result:
    """The result of ``work``, which fetches ``size`` bytes and reports once the Hub has answered.

    It runs apart, since the Hub's client reports seldom and never times out a DNS query. Offline,
    ``UnavailableError`` is raised within seconds.
    """

    def unreachable(cause: str) -> UnavailableError:
        return UnavailableError(
            f"{title} could not be downloaded: {cause}. Connect to the internet, or {advice}."
        )

    def explained(report: Progress) -> Result:
        try:
            return work(report)
        except StorageError as error:  # a full disk, which the internet will not mend
            raise UnavailableError(f"{title} could not be saved. {error}") from error
        except Exception as error:  # the client's transports share no class of error
            cause = str(error).strip() or type(error).__name__
            raise unreachable(cause.splitlines()[0].split(". ")[0].rstrip(".")) from error

    message = f"Downloading {title} ({size / 1e6:.0f} MB)"
    progress(0.0, message)
    job, deadline = Job(explained, _WAITING), time.monotonic() + TIMEOUT_SECONDS
    try:
        while job.running:
            if job.message == _WAITING and time.monotonic() > deadline:
                raise unreachable("the Hugging Face Hub does not answer")
            job.wait(0.25)
            progress(job.share, message)
    finally:
        job.cancel()
    if job.error:
        raise UnavailableError(job.error)
    progress(1.0, message)
    return cast(Result, job.result)


def cached_file(repository: str, revision: str, name: str) -> Path | None:
    """A whole file in the Hub's own cache, where ``transformers`` would also have put it."""
    cache = Path(lazy.load("huggingface_hub.constants").HF_HUB_CACHE)
    path = cache / f"models--{repository.replace('/', '--')}" / "snapshots" / revision / name
    return path if path.is_file() else None


def pieces_folder(repository: str, revision: str, name: str) -> Path:
    assets = Path(lazy.load("huggingface_hub.constants").HF_ASSETS_CACHE)
    return assets / "subsetlab" / repository.replace("/", "--") / revision / name


def runtime(title: str) -> ModuleType:
    """The module ``transformer``, which is slow to import."""
    try:
        return lazy.load("subsetlab.core.features.transformer")
    except ImportError as error:  # as on a Windows without the Visual C++ runtime
        raise UnavailableError(
            f"{title} cannot run, since onnxruntime does not load: {error}. See docs/install.md."
        ) from error


@dataclass(frozen=True)
class PiecedFile:
    """A file of the Hub whose pieces are fetched, kept and checked one by one.

    So only the ranges that are read need be fetched, and a download resumes where it stopped.
    ``whole`` is a complete copy on this machine, to be read instead.
    """

    repository: str
    revision: str
    name: str
    size: int
    digests: tuple[str, ...]  # SHA-256 of each piece
    folder: Path  # of the pieces
    whole: Path | None

    def missing(self, spans: Iterable[range]) -> list[int]:
        """The pieces that these ranges of bytes lie in, and that are not here."""
        here = {path.name for path in self.folder.glob("*")}  # one listing: pages ask this often
        pieces = {piece for span in spans for piece in _pieces(span) if str(piece) not in here}
        return [] if self.whole else sorted(pieces)

    def span(self, piece: int) -> range:
        return range(piece * PIECE_BYTES, min((piece + 1) * PIECE_BYTES, self.size))

    def fetch(self, piece: int, received: Callable[[int], None]) -> None:
        """Download one piece, and tell ``received`` the size of each run of bytes as it comes."""
        from huggingface_hub import hf_hub_url
        from huggingface_hub.utils import build_hf_headers, get_session

        span, content = self.span(piece), bytearray()
        with get_session().stream(
            "GET",
            hf_hub_url(self.repository, self.name, revision=self.revision),
            headers=build_hf_headers() | {"Range": f"bytes={span.start}-{span.stop - 1}"},
            follow_redirects=True,
            timeout=_STALLED_SECONDS,
        ) as response:
            if response.status_code != 206:
                raise UnavailableError(f"the server answered with status {response.status_code}")
            for some in response.iter_bytes():
                content += some
                received(len(some))
                if len(content) > len(span):
                    break
        if hashlib.sha256(content).hexdigest() != self.digests[piece]:
            raise UnavailableError(f"a part of {self.name} came damaged")
        with replacing(self.folder / str(piece)) as file:
            file.write(content)

    def read(self, span: range) -> bytes:
        """These bytes, from pieces that are here. A damaged piece is removed, and raises."""
        starts = {piece: piece * PIECE_BYTES for piece in _pieces(span)}
        return b"".join(
            self._read_piece(piece)[max(span.start - start, 0) : span.stop - start]
            for piece, start in starts.items()
        )

    @lru_cache(maxsize=8)  # noqa: B019  # a block's tensors share its seven pieces
    def _read_piece(self, piece: int) -> bytes:
        path = self.whole or self.folder / str(piece)
        try:
            with path.open("rb") as file:
                file.seek(piece * PIECE_BYTES if self.whole else 0)
                content = file.read(PIECE_BYTES)
            if hashlib.sha256(content).hexdigest() == self.digests[piece]:
                return content
            if not self.whole:
                path.unlink()
        except OSError as error:
            raise UnavailableError(f"{path} cannot be read: {error.strerror}.") from error
        advice = "Replace it, and try again" if self.whole else "Try again, to fetch it anew"
        raise UnavailableError(
            f"{path} is damaged, or is not of {self.repository}'s {self.name}. {advice}."
        )


class Tensors:
    """The float32 tensors of a safetensors file, read by name. Its first piece must be here."""

    def __init__(self, file: PiecedFile) -> None:
        self._file = file
        self._start = 8 + int.from_bytes(file.read(range(8)), "little")
        self._header = json.loads(file.read(range(8, self._start)))

    def __call__(self, name: str) -> FloatArray:
        first, last = (self._start + offset for offset in self._header[name]["data_offsets"])
        content = self._file.read(range(first, last))
        return np.frombuffer(content, "<f4").reshape(self._header[name]["shape"])


def _pieces(span: range) -> range:
    return range(span.start // PIECE_BYTES, (span.stop - 1) // PIECE_BYTES + 1)
