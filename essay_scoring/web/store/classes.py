"""Classes: who belongs to each, and in what role."""

from dataclasses import dataclass

from sqlalchemy import Connection, Row, delete, func, insert, select, true, update

from essay_scoring.errors import InputError
from essay_scoring.web.store import accounts
from essay_scoring.web.store.database import Database
from essay_scoring.web.store.staff import NOTHING_HERE, Caller, Gone, Role, owner_id, require, role_in
from essay_scoring.web.store.tables import classes, memberships, people

LONGEST_NAME = 200


@dataclass(frozen=True)
class Class:
    id: int
    name: str
    role: Role  # of the one who asked


def new_class(db: Connection, name: str, head: Caller) -> int:
    class_id = db.execute(insert(classes).values(name=name[:LONGEST_NAME]).returning(classes.c.id)).scalar_one()
    person_id = owner_id(db) if head.sees_all else head.id  # the token is nobody who could sign in
    db.execute(insert(memberships).values(class_id=class_id, person_id=person_id, role="head"))
    return class_id


class Classes:
    def __init__(self, database: Database) -> None:
        self.database = database

    def of(self, caller: Caller) -> list[Class]:
        own = (memberships.c.class_id == classes.c.id) & (memberships.c.person_id == caller.id)
        found = (
            select(classes, memberships.c.role).outerjoin_from(classes, memberships, own).order_by(classes.c.id.desc())
        )
        with self.database.reading() as db:
            rows = db.execute(found.where(true() if caller.sees_all else memberships.c.role.is_not(None)))
            return [Class(row.id, row.name, "head" if caller.sees_all else row.role) for row in rows]

    def get(self, class_id: int, caller: Caller, needed: Role) -> Class:
        with self.database.reading() as db:
            name = db.scalar(select(classes.c.name).where(classes.c.id == class_id))
            role = require(None if name is None else role_in(db, class_id, caller), needed)
        return Class(class_id, name or "", role)

    def members(self, class_id: int) -> list[Row]:
        """List the class's staff and pupils, by name."""
        listed = select(people.c.id, people.c.name, memberships.c.role, accounts.HAS_JOINED).join_from(
            people, memberships
        )
        with self.database.reading() as db:
            return sorted(db.execute(listed.where(memberships.c.class_id == class_id)), key=lambda x: x.name.casefold())

    def pupil(self, person_id: int, caller: Caller, needed: Role) -> tuple[str, Class]:
        """Return a pupil's name, and their class."""
        its = (
            select(people.c.name, memberships.c.class_id)
            .join_from(people, memberships)
            .where(memberships.c.role == "pupil")
        )
        with self.database.reading() as db:
            found = db.execute(its.where(people.c.id == person_id)).first()
        if not found:
            raise Gone(NOTHING_HERE)
        return found.name, self.get(found.class_id, caller, needed)

    def rename(self, class_id: int, name: str) -> None:
        if not name.strip():
            raise InputError("Give the class a name.")
        with self.database.writing() as db:
            db.execute(update(classes).where(classes.c.id == class_id).values(name=name.strip()[:LONGEST_NAME]))

    def invite(self, class_id: int, name: str, role: Role) -> str:
        """Give a new colleague a role, and return their one-time link."""
        with self.database.writing() as db:
            person_id = accounts.invited(db, name)
            db.execute(insert(memberships).values(class_id=class_id, person_id=person_id, role=role))
            return accounts.new_secret(db, "link", person_id)

    def set_role(self, class_id: int, person_id: int, role: Role | None) -> None:
        """With None, a colleague leaves the class. Their marks stay."""
        in_class = memberships.c.class_id == class_id
        with self.database.writing() as db:
            if not db.scalar(select(people.c.login).where(people.c.id == person_id)):
                raise InputError("Choose a colleague who signs in here.")
            db.execute(delete(memberships).where(in_class, memberships.c.person_id == person_id))
            if role:
                db.execute(insert(memberships).values(class_id=class_id, person_id=person_id, role=role))
            if not db.scalar(select(func.count()).where(in_class, memberships.c.role == "head")):
                raise InputError("A class needs a head. Make somebody else its head first.")
