"""What every request passes before Streamlit sees it. Whatever is not opened here is closed."""

import re
from urllib.parse import parse_qs, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from subsetlab.core.classroom import codes
from subsetlab.core.classroom.access import REFUSAL, SharedServer
from subsetlab.core.classroom.network import is_loopback
from subsetlab.core.errors import AccessError
from subsetlab.pages.server.plain_pages import NO_STORE, read_body, sign_in_page
from subsetlab.pages.widgets.session import DEVICE_COOKIE

ENTER, SIGNED_IN, HEALTH = "/_class/enter", "/_class/signed-in", "/_stcore/health"
NOT_SHARED = (
    "Subset Lab was started for its own computer only. To reach it through a proxy or a tunnel, "
    "start it with --public-url; from the local network, with --host or --classroom."
)
_FORWARDING = ("forwarded", "via", "x-real-ip", "cf-connecting-ip", "x-forwarded-")
_COOKIE_SECONDS = 30 * 24 * 3600
_POLICY_VIOLATION, _SERVICE_RESTART = 1008, 1012


class LocalOnly:
    """For an app that asks for no secret: it refuses whoever shows a sign of being elsewhere."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        if _is_direct(request) and not _from_another_site(request):
            return await self._app(scope, receive, send)
        return await _refuse(NOT_SHARED, scope, receive, send)


class SignInRequired:
    """Streamlit is the lecturer's alone. Anyone else gets the students' page, or the sign-in form.

    Each browser gets a random cookie that scripts cannot read and that no address shows.
    """

    def __init__(self, app: ASGIApp, server: SharedServer) -> None:
        self._app, self._server, self._admits = app, server, server.authenticator.admits
        self._students = None
        if server.room:  # without a class, the app starts without its libraries
            from subsetlab.pages.server.students import StudentRoutes

            self._students = StudentRoutes(server.room, server.network)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        cookie = request.cookies.get(DEVICE_COOKIE)
        device = cookie if codes.is_token(cookie) else None
        if _from_another_site(request, self._server.network.public_url):
            return await _refuse("Another site may not use this one.", scope, receive, send)
        if scope["type"] == "websocket":
            return await self._connect(scope, device, receive, send)
        if scope["path"] in (ENTER, "/join") or _wants_page(request):
            device = device or codes.new_token()
            secure = self._server.network.public_url.startswith("https") and not _is_direct(request)
            send = _giving_cookie(send, device, secure)
        response = await self._respond(Request(scope, receive), device)
        return await (response or self._app)(scope, receive, send)

    async def _respond(self, request: Request, device: str | None) -> ASGIApp | None:
        """Our own response, or None to leave it to Streamlit."""
        path, admitted = request.scope["path"], self._admits(device)
        if path == ENTER and device:
            return await self._enter(request, device)
        if path == SIGNED_IN:
            return PlainTextResponse("yes" if admitted else "no", headers=NO_STORE)
        if self._students and (own := await self._students.respond(request, device, admitted)):
            return own
        if admitted or (path == HEALTH and request.method in ("GET", "HEAD")):
            return None
        if request.method == "GET" and _wants_page(request):
            return sign_in_page(ENTER, path, with_class=bool(self._students))
        return PlainTextResponse(REFUSAL, 403, NO_STORE)

    async def _enter(self, request: Request, device: str) -> Response:
        """Sign a browser in, by the terminal's link or by the form."""
        authenticator = self._server.authenticator
        if request.method != "POST":
            ticket = request.query_params.get("ticket", "")
            await run_in_threadpool(authenticator.redeem, device, ticket)
            return RedirectResponse("/classroom" if self._students else "/", 303, NO_STORE)
        form = parse_qs((await read_body(request)).decode(errors="replace"))
        secret, page = (form.get(name, [""])[0] for name in ("secret", "page"))
        page = page if re.fullmatch(r"/[a-z_]*", page) else "/"
        try:
            address = request.client.host if request.client else ""
            await run_in_threadpool(authenticator.sign_in, device, secret, address)
        except AccessError as error:
            return sign_in_page(ENTER, page, bool(self._students), str(error))
        return RedirectResponse(page, 303, NO_STORE)

    async def _connect(
        self, scope: Scope, device: str | None, receive: Receive, send: Send
    ) -> None:
        """Pass a lecturer's WebSocket on, and close it when their sign-in ends."""
        if not self._admits(device):
            return await _refuse(REFUSAL, scope, receive, send)
        closed = False

        async def revoked() -> bool:
            nonlocal closed
            if not (closed or self._admits(device)):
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

        return await self._app(scope, checked_receive, checked_send)


async def _refuse(reason: str, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        return await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
    return await PlainTextResponse(reason, 403, NO_STORE)(scope, receive, send)


def _wants_page(request: HTTPConnection) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _is_direct(request: HTTPConnection) -> bool:
    """From this machine, to a name of its own, with no trace of a proxy."""
    host = re.sub(r":\d+$", "", request.headers.get("host", "")).strip("[]").lower()
    forwarded = any(name.startswith(_FORWARDING) for name in request.headers)
    local = request.client is not None and is_loopback(request.client.host)
    return local and is_loopback(host) and not forwarded


def _from_another_site(request: HTTPConnection, public_url: str = "") -> bool:
    """Whether the Origin is foreign. Streamlit's own check would query the internet."""
    origin = request.headers.get("origin")
    if origin is None or origin == public_url:
        return False
    try:
        return urlsplit(origin).netloc != request.headers.get("host")
    except ValueError:
        return True


def _giving_cookie(send: Send, device: str, secure: bool) -> Send:
    # Lax, because a Strict cookie is left behind when a camera app opens the join link.
    cookie = f"{DEVICE_COOKIE}={device}; Max-Age={_COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.append("Set-Cookie", f"{cookie}; Secure" if secure else cookie)
            # A study's link holds the participant's id, which no other site should be told.
            headers.update({"X-Frame-Options": "SAMEORIGIN", "Referrer-Policy": "same-origin"})
            headers.update(NO_STORE)
        await send(message)

    return sending
