"""Listening at once, while torch, the application and a first encoder load. So this imports none of them."""

import asyncio
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from essay_scoring.errors import InputError
from essay_scoring.features.download import download_encoder
from essay_scoring.files import writing
from essay_scoring.progress import Progress, watching
from essay_scoring.web.guard import OPEN_ROUTES, Guard, is_loopback
from essay_scoring.web.settings import ServerSettings

WAITING_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Starting \u00b7 Essay marking</title></head>
<body style="font: 1.1rem/1.5 system-ui, sans-serif; max-width: 30rem; margin: 20vh auto; padding: 0 1rem"><main>
<h1>Essay marking</h1><label for="starting">{doing}. This page opens by itself when it is ready.</label>
<progress id="starting"{value} style="display: block; width: 100%; margin-top: 1rem"></progress></main></body></html>"""
FIRST_LOOK_SECONDS = 0.3  # loading torch holds up the whole process at times, so a browser gets this long to ask first
LOOK_AGAIN_SECONDS = 0.05


class Starting:
    """Until all is ready a browser gets a progress bar, and a program waits for its answer."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings, self.doing = settings, "Starting"
        self.share: float | None = None
        self.app: ASGIApp | None = None
        self.fault: Exception | None = None
        self.is_ready = False
        self._guarded = Guard(self._wait, settings.token, settings.root_path)

    def load(self, make_app: Callable[[], ASGIApp], encoder: str | None, stop: Callable[[], None]) -> None:
        try:
            self.app = make_app()
        except Exception as error:  # the main thread raises it
            self.fault = error
            return stop()
        with watching(self._watch), suppress(Exception):  # with no network, the page says so once it needs the encoder
            if encoder:
                download_encoder(encoder)
        self.is_ready = True

    def _watch(self, task: str, total: float, done: float) -> Progress:
        self.doing, self.share = "Downloading the language model, which is needed only once", done / total

        def advance(amount: float) -> None:
            self.share = (self.share or 0) + amount / total

        return advance

    async def _wait(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The answers that need no application."""
        value = "" if self.share is None else f' value="{self.share:.3f}"'
        answers = {
            "/healthz": JSONResponse({"status": "ok"}),
            "/readyz": JSONResponse({"detail": "It is starting."}, 503),
        }
        page = HTMLResponse(WAITING_PAGE.format(doing=self.doing, value=value), headers={"Refresh": "1"})
        await answers.get(scope["path"], page)(scope, receive, send)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        path = scope["path"].removeprefix(self.settings.root_path)
        wants_a_screen = (
            self.settings.page and request.method == "GET" and "text/html" in request.headers.get("accept", "")
        )
        if (wants_a_screen and not self.is_ready) or (path in OPEN_ROUTES and not self.app):
            return await self._guarded(scope, receive, send)
        while not (self.app or self.fault):
            await asyncio.sleep(LOOK_AGAIN_SECONDS)
        await (self.app or JSONResponse({"detail": "The server could not start."}, 503))(scope, receive, send)


def listening_socket(settings: ServerSettings) -> socket.socket:
    host, port = settings.host, settings.port
    if not is_loopback(host) and not settings.token:
        raise InputError(f"`host={host}` lets other machines in, so it needs `token`, or ESSAY_SCORING_TOKEN set.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}.", hint="Choose another `port`.") from error
    # Each connection inherits this. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    make_app: Callable[[], ASGIApp], settings: ServerSettings, encoder: str | None, announce: Callable[[str], None]
) -> None:
    """`encoder` is downloaded, if it must be, before a browser is let in."""
    listener, starting, host = listening_socket(settings), Starting(settings), settings.host
    if settings.score_log:
        with writing(Path(settings.score_log)):
            Path(settings.score_log).open("ab").close()
    # An access log would hold the token.
    options = uvicorn.Config(
        starting, log_level="warning", access_log=False, lifespan="off", ws="none", interface="asgi3"
    )
    options.load()
    server = uvicorn.Server(options)

    def stop() -> None:
        server.should_exit = True

    loading = threading.Timer(FIRST_LOOK_SECONDS, starting.load, (make_app, encoder, stop))
    loading.daemon = True
    announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}{settings.root_path}/")
    loading.start()
    server.run([listener])
    if starting.fault:
        raise starting.fault
