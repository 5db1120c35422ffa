"""Signing in and out, and following a one-time link."""

import re

from fastapi import APIRouter, Request, Response

from essay_scoring.errors import InputError
from essay_scoring.web.guard import COOKIE, SESSION_COOKIE, keep_cookie, root_path
from essay_scoring.web.pages.screens import Text, TheWorker, html, redirect
from essay_scoring.web.store.accounts import TooManyAttempts

OWN_ADDRESS = re.compile(r"(/\w[\w.]*)+", re.ASCII)

router = APIRouter(include_in_schema=False)


def signed_in(request: Request, session: str, response: Response) -> Response:
    keep_cookie(request, response, SESSION_COOKIE, session)
    return response


@router.get("/sign_in")
def sign_in_form(worker: TheWorker, then: str = "", lost: bool = False) -> Response:
    if not worker.store.accounts.is_signing_in():
        return redirect("/")
    error = "You had been signed out, so that was not saved. Sign in, and go back to it." if lost else None
    return html("sign_in", 401 if lost else 200, error=error, then=then)


@router.post("/sign_in")
def sign_in(request: Request, worker: TheWorker, name: Text = "", password: Text = "", then: Text = "") -> Response:
    try:
        session = worker.store.accounts.sign_in(name, password, request.client.host if request.client else "")
    except InputError as error:
        status = 429 if isinstance(error, TooManyAttempts) else 401
        return html("sign_in", status, error=error.cause, then=then, typed={"name": name})
    return signed_in(request, session, redirect(then if OWN_ADDRESS.fullmatch(then) else "/"))


@router.post("/sign_out")
def sign_out(request: Request, worker: TheWorker) -> Response:
    worker.store.accounts.sign_out(request.cookies.get(SESSION_COOKIE, ""))
    response = redirect("/sign_in")
    for name in (SESSION_COOKIE, COOKIE):
        response.delete_cookie(name, root_path.get() or "/")
    return response


@router.get("/join/{link}")
def password_form(worker: TheWorker, link: str) -> Response:
    """Looking uses nothing up, since a mail program may look at a link before its reader does."""
    return html("join", name=worker.store.accounts.name_for_link(link))


@router.post("/join/{link}")
def join(request: Request, worker: TheWorker, link: str, password: Text = "") -> Response:
    try:
        return signed_in(request, worker.store.accounts.follow_link(link, password), redirect("/"))
    except InputError as error:
        return html("join", 422, error=error.cause, name=worker.store.accounts.name_for_link(link))
