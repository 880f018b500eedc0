"""The students' static page, and the routes under ``/_class/`` that it talks to.

A reply of 200 to an answer means that the answer is on disk. Nearly every reply is the screen that
the phone should now show, so the page keeps no state of its own but the picks being made.
"""

import asyncio
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp

from subsetlab.core.classroom import trials
from subsetlab.core.classroom.access import source_of
from subsetlab.core.classroom.board import smoothed
from subsetlab.core.classroom.class_folder import Round
from subsetlab.core.classroom.class_model import BATCH
from subsetlab.core.classroom.network import Network
from subsetlab.core.classroom.room import IdInUseError, Room
from subsetlab.core.classroom.student import Student
from subsetlab.core.cycle.record import Grid
from subsetlab.core.errors import AccessError, InputError, StorageError, SubsetLabError
from subsetlab.pages.server import suggestions
from subsetlab.pages.server.downloads import DOWNLOAD, file_response
from subsetlab.pages.server.plain_pages import NO_STORE, read_body, students_page
from subsetlab.pages.widgets.charts import sparkline
from subsetlab.pages.widgets.label_grid import view_of
from subsetlab.pages.widgets.picker import Look, read_action, zoomed
from subsetlab.pages.widgets.tiles import data_uri

ANSWER, VERSION = "/_class/answer", "/_class/pulse"
_CLASS_POLL_MS, _STUDY_POLL_MS = 2000, 20_000  # a study seldom changes, and may have hundreds in it
_CURVE_GRIDS = 20
# Requests that wait for a model have threads of their own, so that no answer queues behind them.
_STAR_THREADS = ThreadPoolExecutor(64, "stars")
_NO_STARS = {"awaiting": False, "predicted": None, "probabilities": None}
_ERASED = "Your data has been erased for good."
_NOTHING_HERE = "Nothing is stored for this browser."
_LATE = "That grid had already been answered in another tab, and that answer stands."

Reply = dict[str, Any]
Route = Callable[["_Call"], Reply]


class _Call:
    """One request from a phone."""

    def __init__(self, room: Room, request: Request, device: str | None) -> None:
        self.room, self.device = room, device
        self.address = request.client.host if request.client else ""
        self.message: dict[str, Any] = {}
        try:
            self.participant_id, self.link_error = room.participant_id(request.query_params), ""
        except InputError as error:
            self.participant_id, self.link_error = "", str(error)

    @property
    def student(self) -> Student | None:
        return self.room.student(self.device, self.participant_id)

    @property
    def member(self) -> Student:
        if student := self.student:
            return student
        raise AccessError("You are not in this class, or your data has been erased.")


class StudentRoutes:
    def __init__(self, room: Room, network: Network) -> None:
        self._room, self._network = room, network

    async def respond(self, request: Request, device: str | None, lecturer: bool) -> ASGIApp | None:
        """The response to a student's request or a lecturer's download, or None for any other."""
        path, call = request.scope["path"], _Call(self._room, request, device)
        if path == "/join" or (path in ("/", "/home") and not lecturer):
            self._network.arrived(call.address, request.scope["server"][0])
            return students_page()
        if path == VERSION:
            return PlainTextResponse(self._room.version(call.student), headers=NO_STORE)
        if path == DOWNLOAD and lecturer:
            return await run_in_threadpool(file_response, self._room, request.query_params)
        if (route := _ROUTES.get(path)) is None or request.method != "POST":
            return None
        if (message := await _message(request)) is None:
            return JSONResponse({"error": "That request could not be read."}, 400, NO_STORE)
        call.message = message
        if student := call.student:
            student.source = source_of(call.address)
        if route is _suggest:
            return await asyncio.wrap_future(_STAR_THREADS.submit(_respond, route, call))
        return await run_in_threadpool(_respond, route, call)


async def _message(request: Request) -> dict[str, Any] | None:
    # Another site can post JSON only after a CORS preflight, which the middleware refuses.
    if request.headers.get("content-type") != "application/json":
        return None
    try:
        message = json.loads(await read_body(request))
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) else None


def _respond(route: Route, call: _Call) -> Response:
    try:
        try:
            # Someone who joined before ids were asked for may still erase their data.
            if call.link_error and route is not _erase:
                raise InputError(call.link_error)
            return JSONResponse(route(call), 200, NO_STORE)
        except (AccessError, InputError) as error:
            return JSONResponse(_screen(call) | {"error": str(error)}, 400, NO_STORE)
    except SubsetLabError as error:  # with no screen, the phone keeps its answer and tries again
        status = 503 if isinstance(error, StorageError) else 400
        return JSONResponse({"error": str(error)}, status, NO_STORE)


def _join(call: _Call) -> Reply:
    if call.device is None:
        raise AccessError("This browser keeps no cookies. Allow them for this address, and reload.")
    if call.room.round.study and call.message.get("stage") == "join":
        return _screen(call)  # the study began after Join was pressed, which is no consent to it
    code, personal = (str(call.message.get(name) or "") for name in ("code", "personal"))
    try:
        call.room.join(call.device, code, call.address, call.participant_id, personal)
    except IdInUseError as error:
        return _screen(call) | {"stage": "resume", "error": str(error) or None}
    return _screen(call)


def _begin(call: _Call) -> Reply:
    call.member.current()
    return _screen(call)


def _answer(call: _Call) -> Reply:
    student, action, late = call.member, read_action(call.message), False
    if action.kind == "submit":
        outcome = student.submit(
            action.token,
            action.positions,
            response_ms=action.response_ms,
            accepted=action.accepted,
            clicks=action.clicks,
            columns=action.columns,
        )
        late = outcome == "late"
    elif action.kind == "skip":
        student.skip(action.token)
    elif action.kind == "undo":
        student.undo(action.token)
    elif action.kind == "marks":
        student.choose_predictions(action.show_marks)
    elif action.kind != "zoom":
        raise InputError("That is not something a grid can do.")
    # The next grid is timed from when it arrives, even if this reply is a second try.
    return _screen(call) | {"spentMs": 0, "message": _LATE if late else None}


def _suggest(call: _Call) -> Reply:
    student, token = call.member, str(call.message.get("token"))
    with student.in_use():
        labeller, study = student.labeller, student.round.study
        if student.grid_with_stars(token) is None:
            return _NO_STARS
    with student.errors_explained():
        reply = suggestions.reply(labeller, call.message, study.pick if study else None)
    # During the wait the grid may have been answered, or its stars switched off.
    with student.in_use():
        if (grid := student.grid_with_stars(token)) is None:
            return _NO_STARS
        if labeller is not student.labeller:  # someone else's erasure has dropped that model
            return {"awaiting": True}
        if study:
            reply.pop("note", None)
        if reply.get("predicted") is not None or "suggested" in reply:
            student.record_stars_sent(grid)
    return reply


def _compare(call: _Call) -> Reply:
    room, student = call.room, call.member
    if student.blind or not room.learns_together:
        raise InputError("There is nothing to compare in this round.")
    if (found := room.model.differences(student)) is None:
        words = (
            f"This appears once you have answered a grid, and so have {BATCH} students on devices "
            "of their own. With fewer, it could give someone's picks away."
        )
        return {"words": words, "mine": [], "theirs": []}
    mine, theirs = (
        [data_uri(room.images.thumbnail(item)) for item in side]
        for side in (found.only_mine, found.only_theirs)
    )
    words = "From a grid, you pick {:.1f} and the class's model {:.1f}.".format(*found.sizes)
    if found.in_common is not None:
        words += (
            f" It would have made {found.in_common:.0%} of your latest picks. Guessing as many "
            f"would make {found.by_chance:.0%}."
        )
    return {"words": words, "mine": mine, "theirs": theirs}


def _share(call: _Call) -> Reply:
    call.member.share(call.message.get("picks") is True, call.message.get("agreement") is True)
    return _screen(call)


def _erase(call: _Call) -> Reply:
    if student := call.student:
        call.room.erase(student)
    return _screen(call) | {"message": _ERASED if student else _NOTHING_HERE}


def _screen(call: _Call) -> Reply:
    room, student = call.room, call.student
    screen: Reply = {"version": room.version(student), "joined": student is not None}
    if call.link_error:
        return screen | {"stage": "refused"}
    if student is None:
        return screen | _texts(room.round, "consent" if room.round.study else "join")
    with student.in_use():
        stage, study = student.stage(), student.round.study
        screen |= _texts(student.round, stage) | {"round": student.enrolment.round}
        if own_id := student.identity.participant_id:
            screen["personalCode"] = student.personal_code
        if study and stage == "end":
            screen["completionCode"] = study.completion_code
            screen["completionUrl"] = study.return_link(own_id)
        if stage == "grid":
            screen |= _grid(student, student.current(), call.message)
        screen["sharing"] = None if study else asdict(student.sharing)
        screen["compares"] = room.learns_together and not student.blind
        screen["credit"] = "" if room.images.drawn else " ".join(room.images.credits)
    return screen


def _texts(task: Round, stage: str) -> Reply:
    if (study := task.study) is None:
        return {"stage": stage, "pollMs": _CLASS_POLL_MS}
    text = {"consent": study.consent, "instructions": study.instructions, "end": study.end_text}
    return {"stage": stage, "pollMs": _STUDY_POLL_MS, "title": study.title, "text": text.get(stage)}


def _grid(student: Student, grid: Grid, message: dict[str, Any]) -> Reply:
    study, labeller = student.round.study, student.labeller
    view = view_of(labeller, grid, student.blind)
    if not student.may_see_stars(grid):
        view = replace(view, predicted=None, probabilities=None, awaiting=False, note="")
    if view.predicted is not None:
        student.record_stars_sent(grid)
    if study:
        controls = [] if student.blind else ["marks"]
        view = replace(view, controls=controls, exactly=study.pick, note="")
    look = Look(reserve=230, numbered=grid.shown.sampler == "attention")
    view = replace(view, named=False, look=look)
    return view.data() | {
        "heading": _heading(student, grid),
        "practice": grid.shown.sampler == "practice",
        "zoomed": zoomed(view, message),
        # A refresh must not restart the clock.
        "spentMs": 0 if grid.reopened else max(0, round(1000 * (time.time() - grid.dealt_at))),
    }


def _heading(student: Student, grid: Grid) -> Reply:
    prompt, place = trials.wording(student.round, grid.number, student.enrolment.rule)
    heading = {
        "prompt": prompt,
        "pseudonym": student.pseudonym,
        "number": grid.number,
        "place": place if student.round.study else f"You are {student.pseudonym} · {place}",
    }
    # The score of the last prediction would tell a student something of the hidden ones.
    scores = [] if student.blind or student.round.study else student.scores()
    curve, chance = (line[-_CURVE_GRIDS:] for line in smoothed(scores))
    if not curve:
        return heading | {"curve": None, "score": "", "verdict": ""}
    verdict = student.verdict()
    return heading | {
        "curve": data_uri(sparkline(curve, chance).encode(), "svg+xml"),
        "score": f"{curve[-1]:.0%} match",
        "verdict": f"{verdict.summary}. {verdict.evidence}",
    }


_ROUTES: dict[str, Route] = {
    "/_class/screen": _screen,
    "/_class/join": _join,
    "/_class/begin": _begin,
    ANSWER: _answer,
    "/_class/suggest": _suggest,
    "/_class/compare": _compare,
    "/_class/share": _share,
    "/_class/erase": _erase,
}
