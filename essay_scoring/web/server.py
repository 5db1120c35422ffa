"""The page and the service as one application, and starting it."""

import mimetypes
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from essay_scoring.errors import EssayScoringError, InputError
from essay_scoring.features.sentences import SentenceVectors
from essay_scoring.settings import PASSAGE_ENCODER
from essay_scoring.training.recipe import Recipe
from essay_scoring.version import __version__
from essay_scoring.web.guard import Guard, is_loopback
from essay_scoring.web.messages import for_teacher
from essay_scoring.web.pages import (
    class_lists,
    columns,
    commenting,
    essays,
    finishing,
    markers,
    marking,
    moving,
    settings,
    sheets,
    starting,
    whole_class,
)
from essay_scoring.web.pages.screens import html
from essay_scoring.web.registry import ScorerRegistry
from essay_scoring.web.service import service_routes
from essay_scoring.web.store import Gone, Store
from essay_scoring.web.worker import Worker

PAGES = (
    starting,
    moving,
    columns,
    marking,
    essays,
    commenting,
    sheets,
    markers,
    whole_class,
    class_lists,
    settings,
    finishing,
)


def create_app(
    folder: Path, recipe: Recipe, token: str | None = None, passage_encoder: str = PASSAGE_ENCODER
) -> FastAPI:
    folder.mkdir(parents=True, exist_ok=True)
    # The stock documentation pages would load scripts from another host.
    app = FastAPI(title="essay-scoring", version=__version__, docs_url=None, redoc_url=None)
    registry = ScorerRegistry(folder, recipe.precision)
    app.include_router(service_routes(registry))
    app.state.worker = Worker(Store(folder), registry, recipe, SentenceVectors(passage_encoder))
    app.state.open_essays, app.state.starts = marking.OpenEssays(), starting.Starts()
    for pages in PAGES:
        app.include_router(pages.router)
    # Windows's registry may call a script plain text, and a browser then refuses to run it.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.add_middleware(Guard, token=token)

    @app.exception_handler(RequestValidationError)
    def bad_input(request: Request, error: RequestValidationError) -> Response:
        """The stock answer would send the essay back."""
        causes = [
            {"loc": [ascii(x).strip("'")[:40] for x in fault["loc"]], "msg": fault["msg"]}
            for fault in error.errors()[:5]
        ]
        return JSONResponse({"detail": causes}, 422)

    @app.exception_handler(OSError)
    @app.exception_handler(EssayScoringError)
    def fault(request: Request, error: OSError | EssayScoringError) -> Response:
        cause = f"The disk cannot be used: {error.strerror}." if isinstance(error, OSError) else for_teacher(error)
        return html("fault", 404 if isinstance(error, Gone) else 503, error=cause)

    return app


def serve(
    make_app: Callable[[], FastAPI], host: str, port: int, token: str | None, announce: Callable[[str], None]
) -> None:
    """The application is made only once the address is known to be safe and free."""
    if not is_loopback(host) and not token:
        raise InputError(f"`host={host}` lets other machines in, so it needs `token`, or ESSAY_SCORING_TOKEN set.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}.", hint="Choose another `port`.") from error
    # An access log would hold the token.
    config = uvicorn.Config(make_app(), log_level="warning", access_log=False)
    announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
    uvicorn.Server(config).run([listener])
