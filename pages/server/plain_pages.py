"""The two pages that are served without Streamlit, each as one small file."""

from html import escape
from string import Template

from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp

from subsetlab.core.classroom.access import REFUSAL
from subsetlab.pages.widgets.text import asset

NO_STORE = {"Cache-Control": "no-store"}
MAX_BYTES = 64_000  # an answer with the most clicks that a grid records is about a third of this


def students_page() -> ASGIApp:
    """The response, compressed for any browser that asks."""
    grid = f'<template id="grid">{asset("grid/grid.html")}</template>'
    script = f"<script>{asset('grid/grid.js')}{asset('classroom/student.js')}</script>"
    page = _document("Class", asset("classroom/student.html") + grid + script)
    return GZipMiddleware(HTMLResponse(page, headers=NO_STORE))


def sign_in_page(action: str, page: str, with_class: bool, error: str = "") -> Response:
    form = Template(asset("classroom/sign_in.html")).substitute(
        action=action,
        page=escape(page),
        refusal=REFUSAL,
        error=escape(error),
        class_link="" if with_class else "hidden",
    )
    return HTMLResponse(_document("Sign in", form), headers=NO_STORE)


async def read_body(request: Request) -> bytes:
    """The request's body; empty if it is cut short or over the limit."""
    body = b""
    try:
        async for part in request.stream():
            body += part
            if len(body) > MAX_BYTES:
                return b""
    except ClientDisconnect:
        return b""
    return body


def _document(title: str, body: str) -> str:
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<title>{title} · Subset Lab</title><link rel="icon" href="data:,">'
        f"<style>{asset('grid/grid.css')}{asset('classroom/student.css')}</style></head>"
        f"<body>{body}</body></html>"
    )
