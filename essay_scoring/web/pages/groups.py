"""A class's own screen: its staff and their roles, its pupils, and deleting it."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Path, Request, Response

from essay_scoring.errors import InputError
from essay_scoring.web.pages.reach import checked_reach, link_addresses, set_reach
from essay_scoring.web.pages.screens import Me, Text, TheWorker, html, redirect
from essay_scoring.web.pages.signing_in import signed_in
from essay_scoring.web.store.accounts import checked_name
from essay_scoring.web.store.erasing import delete_class
from essay_scoring.web.store.staff import ROLES, Role

Id = Annotated[int, Path(ge=0, lt=2**31)]

router = APIRouter(prefix="/groups/{class_id}", include_in_schema=False)


class ClassScreen:
    needs: Role = "marker"

    def __init__(self, class_id: Id, worker: TheWorker, me: Me, request: Request) -> None:
        self.worker, self.store, self.me, self.request = worker, worker.store, me, request
        self.its_class = self.store.classes.get(class_id, me, self.needs)

    def show(self, error: InputError | None = None, **values: Any) -> Response:
        members = self.store.classes.members(self.its_class.id)
        staff = [member for member in members if member.role != "pupil"]
        staff_ids = {member.id for member in staff}
        return html(
            "group",
            422 if error else 200,
            error=error and error.cause,
            me=self.me,
            its_class=self.its_class,
            staff=staff,
            pupils=[member for member in members if member.role == "pupil"],
            others=[x for x in self.store.accounts.colleagues() if x.id not in staff_ids],
            assignments=[x for x in self.store.listed(self.me) if x.class_id == self.its_class.id],
            roles=ROLES,
            can_open_network=self.request.app.state.network is not None,
            **{"links": [], "invited": ""} | values,
        )

    def go_back(self) -> Response:
        return redirect(f"/groups/{self.its_class.id}")


class HeadScreen(ClassScreen):
    needs: Role = "head"


ForTheHead = Annotated[HeadScreen, Depends()]


@router.get("")
def look(screen: Annotated[ClassScreen, Depends()]) -> Response:
    return screen.show()


@router.post("/invite")
def invite(
    screen: ForTheHead,
    role: Annotated[Role, Form()],
    name: Text = "",
    my_name: Text = "",
    password: Text = "",
    address: Text = "",
    on_network: Text = "",
) -> Response:
    """The first invitation also gives the teacher her own name and password, and from then on everyone signs in."""
    accounts, session, error = screen.store.accounts, None, None
    values: dict[str, Any] = {"typed": {"name": name, "my_name": my_name, "address": address, "on_network": on_network}}
    try:
        checked_name(name)
        if not screen.me.name:
            reach = checked_reach(address, bool(on_network))
            screen.me, session = accounts.start_signing_in(my_name, password)
            set_reach(screen.request, accounts, reach)
        link = screen.store.classes.invite(screen.its_class.id, name, role)
        values = {"links": link_addresses(screen.request, accounts, link), "invited": name}
    except InputError as fault:
        error = fault
    response = screen.show(error, **values)
    return signed_in(screen.request, session, response) if session else response


@router.post("/role")
def set_role(screen: ForTheHead, person: Annotated[int, Form(ge=0, lt=2**31)], role: Text = "") -> Response:
    """With no role, they leave the class."""
    try:
        screen.store.classes.set_role(screen.its_class.id, person, next((x for x in ROLES if x == role), None))
    except InputError as error:
        return screen.show(error)
    return redirect("/") if person == screen.me.id and not role else screen.go_back()


@router.post("/name")
def rename(screen: ForTheHead, name: Text = "") -> Response:
    try:
        screen.store.classes.rename(screen.its_class.id, name)
    except InputError as error:
        return screen.show(error)
    return screen.go_back()


@router.post("/delete")
def delete(screen: ForTheHead) -> Response:
    with screen.worker.paused():
        delete_class(screen.store, screen.its_class.id)
    return redirect("/")
