"""Listening at once, while torch, the application and a first encoder load. So this imports none of them."""

import asyncio
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from essay_scoring.errors import InputError
from essay_scoring.features.download import download_encoder
from essay_scoring.files import writing
from essay_scoring.progress import Progress, watching
from essay_scoring.web.guard import OPEN_ROUTES, Guard, is_loopback
from essay_scoring.web.network import Network, listener_on, server_for
from essay_scoring.web.settings import ServerSettings

if TYPE_CHECKING:
    from essay_scoring.web.store.accounts import Accounts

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


def _accounts(folder: Path, settings: ServerSettings) -> "Accounts | None":
    from essay_scoring.web.store.accounts import accounts_in

    return accounts_in(folder, settings.database)


def listening_socket(folder: Path, settings: ServerSettings) -> socket.socket:
    host = settings.host
    if not (
        is_loopback(host) or settings.token or ((accounts := _accounts(folder, settings)) and accounts.is_signing_in())
    ):
        raise InputError(
            f"`host={host}` lets other machines in, so it needs `token`, or ESSAY_SCORING_TOKEN set, "
            "or people who sign in."
        )
    return listener_on(host, settings.port)


def _reset_link(folder: Path, settings: ServerSettings) -> str | None:
    if not settings.reset_password:
        return None
    accounts = _accounts(folder, settings)
    if not accounts:
        raise InputError(f"Nobody signs in to {folder}, so there is no password to reset.")
    return accounts.link_for(settings.reset_password)


def serve(
    make_app: Callable[[], Any],
    folder: Path,
    settings: ServerSettings,
    encoder: str | None,
    announce: Callable[[str, str | None], None],
) -> None:
    """`encoder` is downloaded, if it must be, before a browser is let in. `announce` gets the address, and any link."""
    listener, starting, host = listening_socket(folder, settings), Starting(settings), settings.host
    if settings.score_log:
        with writing(Path(settings.score_log)):
            Path(settings.score_log).open("ab").close()
    server, port = server_for(starting), listener.getsockname()[1]

    def with_network() -> ASGIApp:
        app = make_app()
        if is_loopback(host):
            app.state.open_network(Network(app, port))
        return app

    def stop() -> None:
        server.should_exit = True

    loading = threading.Timer(FIRST_LOOK_SECONDS, starting.load, (with_network, encoder, stop))
    loading.daemon = True
    announce(
        f"http://{f'[{host}]' if ':' in host else host}:{port}{settings.root_path}/", _reset_link(folder, settings)
    )
    loading.start()
    server.run([listener])
    if starting.fault:
        raise starting.fault
