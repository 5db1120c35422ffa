"""Who may ask, and how much they may send."""

import ipaddress
import secrets
from contextvars import ContextVar
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 2**21
MAX_UPLOAD_BYTES = 2**29
COOKIE = "essay-scoring-token"
OPEN_ROUTES = ("/healthz", "/readyz")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


root_path: ContextVar[str] = ContextVar("root_path", default="")  # a proxy's sub-path, which every link must start with


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _refusal(status: int, cause: str) -> Response:
    return JSONResponse({"detail": cause}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


class Guard:
    """The application sees each path without `root`, whether or not the proxy has taken it off."""

    def __init__(self, app: ASGIApp, token: str | None, root: str = "") -> None:
        self.app, self.token, self.root = app, token, root

    def _knows(self, offered: str | None) -> bool:
        return secrets.compare_digest((offered or "").encode(), (self.token or "").encode())

    def _welcome(self, request: Request, token: str) -> Response:
        is_secure = "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto", "").split(",")[0])
        welcome = RedirectResponse("/", 303)
        welcome.set_cookie(
            COOKIE, quote(token, ""), path=self.root or "/", secure=is_secure, httponly=True, samesite="lax"
        )
        return welcome

    def _objection(self, request: Request, limit: int) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        try:
            name, origin = urlsplit(f"//{host}").hostname or "", origin and urlsplit(origin).netloc
        except ValueError:
            return _refusal(400, "The Host or Origin header is malformed.")
        # With no token, a site that points its own name at this machine must get nothing.
        if not self.token and not is_loopback(name):
            return _refusal(403, "Use the address that the server printed.")
        foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.method != "GET"
        if foreign or (origin is not None and origin != host):
            return _refusal(403, "Requests from other sites are refused.")
        if self.token and request.scope["path"] not in OPEN_ROUTES:
            # A form's encoding would read a typed "+" as a space.
            offered = request.query_params.get("token", "")
            if request.scope["path"] == "/" and (self._knows(offered) or self._knows(offered.replace(" ", "+"))):
                return self._welcome(request, self.token)
            bearer, cookie = (
                request.headers.get("authorization", "").removeprefix("Bearer "),
                request.cookies.get(COOKIE, ""),
            )
            if not any(map(self._knows, (bearer, cookie, unquote(cookie)))):
                return _refusal(401, "Send the token as 'Authorization: Bearer TOKEN', or open /?token=TOKEN.")
        if int(request.headers.get("content-length", 0)) > limit:
            return _refusal(413, f"The body is over the limit of {limit:,} bytes. Send less at once.")
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        root_path.set(self.root)
        if self.root and f"{scope['path']}/".startswith(f"{self.root}/"):
            scope = {**scope, "path": scope["path"].removeprefix(self.root) or "/"}
        limit, received = MAX_UPLOAD_BYTES if scope["path"].startswith("/assignments") else MAX_BODY_BYTES, 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, f"The body is over the limit of {limit:,} bytes. Send less at once.")
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if self.root and "location" in headers:  # every redirect is to one of our own routes
                    headers["location"] = (
                        self.root + urlsplit(headers["location"])._replace(scheme="", netloc="").geturl()
                    )
            await send(message)

        await (self._objection(Request(scope), limit) or self.app)(scope, counting, with_headers)
