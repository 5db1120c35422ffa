"""The staff: who is asking, and what each may do in a class."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, insert, select

from essay_scoring.errors import EssayScoringError
from essay_scoring.web.store.tables import memberships, people

Role = Literal["marker", "teacher", "head"]
ROLES: tuple[Role, ...] = ("marker", "teacher", "head")  # each may do all that the one before it may
TOKEN_HOLDER = "The holder of the token"
NOTHING_HERE = "There is nothing at this address. It may have been deleted."  # the same whether it is hidden or gone


class Gone(EssayScoringError):
    """There is no such thing, or it is not this person's to see."""


class Forbidden(EssayScoringError):
    """This person's role does not allow it."""


@dataclass(frozen=True)
class Caller:
    """A person or a program that has shown who it is."""

    id: int | None  # None for a program
    name: str  # a teacher who works alone has none
    is_owner: bool = False  # the one who looks after the sign-ins
    sees_all: bool = False  # as the server's token does


def owner_id(db: Connection) -> int:
    return db.execute(select(people.c.id).where(people.c.is_owner)).scalar_one()


def staff_id(db: Connection, name: str) -> int:
    """Find a member of staff by name. A marker who is only a name in a sheet joins the staff, with no sign-in."""
    if not name:
        return owner_id(db)
    named = select(people.c.id).where(people.c.is_staff, people.c.name == name).order_by(people.c.login.is_(None))
    return (
        db.scalar(named)
        or db.execute(insert(people).values(name=name, is_staff=True).returning(people.c.id)).scalar_one()
    )


def role_in(db: Connection, class_id: int, caller: Caller) -> Role | None:
    if caller.sees_all:
        return "head"
    own = (memberships.c.class_id == class_id) & (memberships.c.person_id == caller.id)
    return db.scalar(select(memberships.c.role).where(own))


def require(role: Role | None, needed: Role) -> Role:
    """To someone outside a class, it does not exist."""
    if role is None:
        raise Gone(NOTHING_HERE)
    if ROLES.index(role) < ROLES.index(needed):
        who = "the class's head" if needed == "head" else "the class's teachers or its head"
        raise Forbidden(f"Only {who} can do that, and you are a {role} in it.")
    return role
