"""A student's answer, posted. The phone sends through its page whatever is not taken here."""

import json

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from subsetlab.core.errors import SubsetLabError
from subsetlab.core.workflows.classroom.seat import Seat
from subsetlab.pages.widgets.classroom.phone import after_posted
from subsetlab.pages.widgets.picker import read_action

MAX_BYTES = 2048  # an answer to the largest grid is about 300
_NOT_TAKEN = 204  # not an error, which a browser would log


async def take_answer(request: Request, seat: Seat | None) -> Response:
    # Another site can post JSON only after asking leave, which the door never gives.
    if seat is None or request.headers.get("content-type") != "application/json":
        return Response(status_code=_NOT_TAKEN)
    try:
        action = read_action(await _message(request))
        reply = await run_in_threadpool(after_posted, seat, action)
    except (_UnreadableError, SubsetLabError):  # the page meets the same error, and shows it
        reply = None
    return JSONResponse(reply) if reply else Response(status_code=_NOT_TAKEN)


class _UnreadableError(Exception):
    pass


async def _message(request: Request) -> dict[str, object]:
    body = b""
    try:
        async for part in request.stream():
            body += part
            if len(body) > MAX_BYTES:
                raise _UnreadableError
        message = json.loads(body)
    except (ClientDisconnect, ValueError, RecursionError) as error:
        raise _UnreadableError from error
    if not isinstance(message, dict):
        raise _UnreadableError
    return message
