"""What every request to a class's server passes before Streamlit sees it.

Each browser gets a random cookie that scripts cannot read and that no address shows. The
workflows say whose it is. Streamlit's own routes for downloads, pictures and uploads check
nobody, so they are closed here to all but the lecturer.
"""

from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from subsetlab.core.workflows.classroom import codes
from subsetlab.core.workflows.classroom.access import REFUSAL, Classroom
from subsetlab.pages.server.answers import take_answer
from subsetlab.pages.widgets.classroom.phone import ANSWER
from subsetlab.pages.widgets.session import DEVICE_COOKIE

ENTER, PULSE = "/_class/enter", "/_class/pulse"
_COOKIE_SECONDS = 30 * 24 * 3600
_OPEN_TO_ALL = ("/_stcore/health", "/_stcore/host-config", "/_stcore/stream")
_LECTURER_ONLY = ("/_stcore", "/media", "/component", "/app/", "/auth", "/oauth2callback")
_NOT_KEPT = {"Cache-Control": "no-store"}
_POLICY_VIOLATION, _SERVICE_RESTART = 1008, 1012


class AccessMiddleware:
    def __init__(self, app: ASGIApp, classroom: Classroom) -> None:
        self._app, self._classroom = app, classroom

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        cookie = request.cookies.get(DEVICE_COOKIE)
        device = cookie if codes.is_token(cookie) else None
        if scope["type"] == "websocket":
            return await self._connect(request, device, receive, send)
        if scope["path"] == ENTER or "text/html" in request.headers.get("accept", ""):
            device = device or codes.new_token()
            send = _giving_cookie(send, device)
            self._note_arrival(scope, live=False)
        answer = await self._answer(Request(scope, receive), device)
        return await (answer or self._app)(scope, receive, send)

    async def _answer(self, request: Request, device: str | None) -> Response | None:
        """Our own answer, or None to leave it to Streamlit."""
        path, authenticator = request.scope["path"], self._classroom.authenticator
        if path == PULSE:
            return PlainTextResponse(self._classroom.room.pulse(device), headers=_NOT_KEPT)
        if path == ANSWER and request.method == "POST" and not _from_another_site(request):
            return await take_answer(request, self._classroom.room.seat(device))
        if path == ENTER and device:
            ticket = request.query_params.get("ticket", "")
            await run_in_threadpool(authenticator.redeem, device, ticket)
            return RedirectResponse("/classroom", 303, _NOT_KEPT)
        public = path in _OPEN_TO_ALL or not path.startswith(_LECTURER_ONLY)
        if (public and request.scope["method"] in ("GET", "HEAD")) or authenticator.admits(device):
            return None
        return PlainTextResponse(REFUSAL, 403, _NOT_KEPT)

    async def _connect(
        self, request: HTTPConnection, device: str | None, receive: Receive, send: Send
    ) -> None:
        """A session holds its page's callbacks, so it must not outlive its lecturer's sign-in."""
        scope, admits = request.scope, self._classroom.authenticator.admits
        # Streamlit would look this machine up on the internet before refusing another site.
        if _from_another_site(request):
            return await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
        self._note_arrival(scope, live=True)
        self._classroom.room.connected(device)
        was_lecturer, closed = admits(device), False

        async def revoked() -> bool:
            nonlocal was_lecturer, closed
            if admits(device):
                was_lecturer = True
            elif was_lecturer and not closed:
                closed = True
                await send({"type": "websocket.close", "code": _SERVICE_RESTART})
            return closed

        async def checked_receive() -> Message:
            message = await receive()
            if message["type"] == "websocket.receive" and await revoked():
                return {"type": "websocket.disconnect", "code": _SERVICE_RESTART}
            return message

        async def checked_send(message: Message) -> None:
            if not closed and (message["type"] != "websocket.send" or not await revoked()):
                await send(message)

        if not was_lecturer:
            scope = _with_new_session(scope)
        return await self._app(scope, checked_receive, checked_send)

    def _note_arrival(self, scope: Scope, live: bool) -> None:
        peer, own = ((scope.get(end) or [""])[0] for end in ("client", "server"))
        self._classroom.reach.arrived(peer, own, live)


def _from_another_site(request: HTTPConnection) -> bool:
    origin = request.headers.get("origin")
    return origin is not None and urlsplit(origin).netloc != request.headers.get("host")


def _giving_cookie(send: Send, device: str) -> Send:
    # Lax, because a Strict cookie is left behind when a camera app opens the join link.
    cookie = f"{DEVICE_COOKIE}={device}; Max-Age={_COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.append("Set-Cookie", cookie)
            headers.update({**_NOT_KEPT, "X-Frame-Options": "SAMEORIGIN"})
        await send(message)

    return sending


def _with_new_session(scope: Scope) -> Scope:
    """The third subprotocol names a session to resume. Only the lecturer may."""
    headers = [
        (name, b",".join(value.split(b",")[:2]) if name == b"sec-websocket-protocol" else value)
        for name, value in scope["headers"]
    ]
    return {**scope, "headers": headers, "subprotocols": scope.get("subprotocols", [])[:2]}
