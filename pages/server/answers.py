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
    # Another site can post JSON only after asking leave, which the middleware never gives.
    if seat is None or request.headers.get("content-type") != "application/json":
        return Response(status_code=_NOT_TAKEN)
    if (message := await _message(request)) is None:
        return Response(status_code=_NOT_TAKEN)
    try:
        reply = await run_in_threadpool(after_posted, seat, read_action(message))
    except SubsetLabError:  # the page meets the same error, and shows it
        reply = None
    return JSONResponse(reply) if reply else Response(status_code=_NOT_TAKEN)


async def _message(request: Request) -> dict[str, object] | None:
    """None for anything but a JSON object within the limit."""
    body = b""
    try:
        async for part in request.stream():
            body += part
            if len(body) > MAX_BYTES:
                return None
        message = json.loads(body)
    except (ClientDisconnect, ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) else None
