"""A grid's stars over plain HTTP, so that they arrive, and follow each click, without a rerun."""

import json
import secrets
from typing import Any
from weakref import WeakKeyDictionary

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from subsetlab.core.errors import InputError, SubsetLabError
from subsetlab.core.labelling.insight import grid_note
from subsetlab.core.labelling.labeller import Labeller

_PATH = "/_grid/suggest/{key}"
_MAX_BYTES = 2048  # a question about the largest grid is under 400
_LONGEST_WAIT_SECONDS = 5
_keys: WeakKeyDictionary[Labeller, str] = WeakKeyDictionary()


def address(labeller: Labeller) -> str:
    """Unguessable, and told only to a page that may see this labeller's predictions."""
    return _PATH.format(key=_keys.setdefault(labeller, secrets.token_urlsafe(16)))


def reply(labeller: Labeller, question: Any, size: int | None = None) -> dict[str, object]:
    """The grid's stars if the question is ``awaiting`` them, or else the rest of its picks."""
    if not (isinstance(question, dict) and isinstance(question.get("picked"), list)):
        raise InputError("A question holds a grid's token and a list of picked positions.")
    token = str(question.get("token"))
    if question.get("awaiting"):
        return _stars(labeller, token)
    suggestion = labeller.suggest(token, question["picked"], size)
    return {"suggested": suggestion.positions, "probabilities": suggestion.probabilities}


def _stars(labeller: Labeller, token: str) -> dict[str, object]:
    """The grid's prediction as soon as it is made; or, after a while, word to ask again."""
    grid = labeller.scored(labeller.journal.find(token), _LONGEST_WAIT_SECONDS)
    if grid.prediction is None and labeller.awaits_prediction(grid):
        return {"awaiting": True}
    grid = labeller.journal.find(token)
    suggestion = labeller.suggest(token, [])
    return {
        "awaiting": False,
        "predicted": suggestion.positions if grid.prediction and not grid.is_blind else None,
        "probabilities": suggestion.probabilities,
        "note": grid_note(labeller, grid),
    }


async def _suggest(request: Request) -> Response:
    asked = (ref() for ref in _keys.keyrefs())
    labeller = next(
        (one for one in asked if one and _keys[one] == request.path_params["key"]), None
    )
    if labeller is None:
        return Response(status_code=204)  # an address from before a restart
    body = b""
    try:
        async for part in request.stream():
            if len(body := body + part) > _MAX_BYTES:
                return Response(status_code=413)
        return JSONResponse(await run_in_threadpool(reply, labeller, json.loads(body)))
    except (ClientDisconnect, ValueError, RecursionError, SubsetLabError):
        return Response(status_code=400)


ROUTE = Route(_PATH, _suggest, methods=["POST"])
