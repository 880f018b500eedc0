"""The lecturer's files. Each is made when it is asked for, so none holds someone since erased."""

from collections.abc import Sequence
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.responses import PlainTextResponse, Response

from subsetlab.core.classroom.analysis.results import FILES, Included, round_file
from subsetlab.core.classroom.room import Room, whole_number
from subsetlab.core.errors import InputError, SubsetLabError
from subsetlab.pages.server.plain_pages import NO_STORE

DOWNLOAD = "/_class/download"
CHOICES, STUDY = "choices", "study"


def file_address(
    number: int, file: str, attributes: Sequence[str] = (), included: Included | None = None
) -> str:
    """The address of a round's choices, its study's text, or one of the analysis's ``FILES``."""
    groups = [name for name, kept in (included or Included())._asdict().items() if kept]
    query = {"round": number, "file": file, "attribute": attributes, "include": groups}
    return f"{DOWNLOAD}?{urlencode(query, doseq=True)}"


def file_response(room: Room, query: QueryParams) -> Response:
    try:
        name, content = _file(room, whole_number(query.get("round", ""), "The round"), query)
    except SubsetLabError as error:
        return PlainTextResponse(str(error), 404, NO_STORE)
    headers = {**NO_STORE, "Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, 200, headers, "text/csv" if name.endswith(".csv") else "text/plain")


def _file(room: Room, number: int, query: QueryParams) -> tuple[str, bytes]:
    file, task = query.get("file"), room.round_numbered(number)
    if file == CHOICES:
        return f"class-round-{number}.csv", room.export(number)
    if file == STUDY and task.study:
        return "study.toml", task.study.source.encode()
    if file not in FILES:
        raise InputError(f"Round {number} has no such file.")
    included = Included(*(name in query.getlist("include") for name in Included._fields))
    return f"{file}.csv", round_file(room, number, file, query.getlist("attribute"), included)
