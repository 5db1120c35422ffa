"""What every screen shares: its assignment, its template and the state of the work."""

from typing import Annotated, Any

from fastapi import Depends, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from essay_scoring.data.splitting import FEWEST_MARKS
from essay_scoring.marking.assignment import Assignment
from essay_scoring.marking.checks import checks_of
from essay_scoring.marking.records import Check
from essay_scoring.web.worker import Worker

Text = Annotated[str, Form()]

MOST_BUTTONS = 13

_TEMPLATES = Environment(loader=PackageLoader("essay_scoring.web"), autoescape=True, undefined=StrictUndefined)


def html(name: str, status: int = 200, **values: Any) -> HTMLResponse:
    page = _TEMPLATES.get_template(f"{name}.html").render({"error": None, "notice": None, "key": None} | values)
    return HTMLResponse(page, status)


def redirect(address: str) -> Response:
    return RedirectResponse(address, 303)


def _worker(request: Request) -> Worker:
    return request.app.state.worker


TheWorker = Annotated[Worker, Depends(_worker)]


class Screens:
    """Those of the assignment whose key is in the address."""

    def __init__(self, key: str, worker: TheWorker) -> None:
        self.worker, self.stored = worker, worker.store.get(key)

    def go_to(self, screen: str = "") -> Response:
        return redirect(f"/assignments/{self.stored.key}{screen}")

    def show(self, name: str, status: int = 200, **values: Any) -> Response:
        details, state = self.stored.details(), self.stored.state()
        scheme = details.scheme
        buttons = [scheme.format(score) for score in scheme.scale.scores]
        return html(
            name,
            status,
            here=name,
            key=self.stored.key,
            details=details,
            state=state,
            scheme=scheme,
            choices=buttons if len(buttons) <= MOST_BUTTONS else [],
            busy=self.worker.has_work(self.stored, state),
            job=self.worker.job_for(self.stored),
            fewest=FEWEST_MARKS,
            **values,
        )


ItsScreens = Annotated[Screens, Depends()]


def shown_checks(assignment: Assignment) -> dict[int, list[Check]]:
    """A screen says once, at its top, that a scorer is unfit, and not beside each essay."""
    shown = {}
    for row, checks in checks_of(assignment).items():
        if others := [check for check in checks if check.kind != "unfit_scorer"]:
            shown[row] = others
    return shown
