"""The database: its tables, its history against a plain model, erasure, and surviving a kill."""

import math
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from documents import unzipped
from helpers import ROOT
from school import ESSAYS, School, as_csv, text_of
from sqlalchemy import event, select

from essay_scoring import InputError, Recipe
from essay_scoring.classroom import changes, marking
from essay_scoring.classroom.changes import Conflict
from essay_scoring.classroom.records import Mark
from essay_scoring.web.store.database import Database
from essay_scoring.web.store.erasing import erase_pupil
from essay_scoring.web.store.school import Store
from essay_scoring.web.store.staff import Caller, staff_id
from essay_scoring.web.store.tables import metadata


def test_the_revisions_make_the_tables_and_a_later_one_is_refused(database):
    store = Database(Path(), database)
    with store.writing() as db:
        assert compare_metadata(MigrationContext.configure(db, opts={"compare_type": False}), metadata) == []
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(InputError, match="Upgrade"):
        Database(Path(), database)
    with pytest.raises(InputError, match="postgresql://"):
        Database(Path(), "mysql://host/name")


class Reference:
    """An essay has a pupil and marks. An undo puts back what the change found, if nothing has altered it since."""

    def __init__(self, size):
        self.values = {(row, "pupil"): row for row in range(size)}
        self.done, self.erased = [], set()

    def set(self, key, value):
        if self.values.get(key) != value:
            self.done.append((key, self.values.get(key), value))
            self.values[key] = value

    def undo(self, place):
        key, before, after = self.done[place]
        if self.values.get(key) != after:
            return False
        self.set(key, before)
        return True

    def erase(self, pupil):
        rows = {row for row, owner in self.owners().items() if owner == pupil}
        self.values = {key: value for key, value in self.values.items() if key[0] not in rows}
        self.done, self.erased = [], self.erased | {pupil}

    def owners(self):
        return {row: value for (row, what), value in self.values.items() if what == "pupil"}

    def standing(self):
        found = {}
        for row, pupil in self.owners().items():
            own = [x for (its, what), x in self.values.items() if its == row and what not in ("pupil", "agreed") and x]
            agreed = self.values.get((row, "agreed"))
            found[row] = (
                f"Pupil {chr(65 + pupil)}",
                agreed[0] if agreed else math.floor(fmean(own) + 0.5) if own else None,
            )
        return found


@pytest.mark.parametrize("seed", range(3))
def test_random_work_by_several_people_agrees_with_a_plain_model(either_school, seed):
    rng, size, store = random.Random(seed), 7, either_school.store
    names = [f"Pupil {chr(65 + pupil)}" for pupil in range(size)]
    desk = either_school.start(rows=[[name, ESSAYS[row], ""] for row, name in enumerate(names)])
    either_school.worker.close()
    stored, model = desk.stored, Reference(size)
    with store.database.writing() as db:
        staff = [Caller(staff_id(db, name), name) for name in ("Ms A", "Mr B", "Mx C")]
    people = {names.index(x.name): x.submissions[0].person for x in stored.load().pupils}

    for _ in range(70):
        by, row, action = rng.choice(staff), rng.choice(list(model.owners())), rng.random()
        if action < 0.5:
            value, is_agreed = rng.choice([None, *range(2, 13)]), rng.random() < 0.3
            with stored.editing_essay(by, "Gave a mark", row) as assignment:
                essay = assignment.submissions[row]
                marking.give_mark(essay, by.name, value and Mark(value), essay.version, is_agreed)
            if not is_agreed:
                model.set((row, by.name), value)
            elif (model.values.get((row, "agreed")) or [None])[0] != value:
                model.set((row, "agreed"), value and (value, by.name))
        elif action < 0.72:
            assignment = stored.load()
            pupil = rng.choice([x for x in assignment.pupils if x is not assignment.pupil_of[row]])
            with stored.editing(by, "Gave an essay to another pupil", row) as assignment:
                essay, other = assignment.submissions[row], assignment.submissions[pupil.first_row]
                if other is essay:
                    changes.rename(assignment, essay, None)
                else:
                    changes.assign_to_sender(assignment, essay, other)
            model.set((row, "pupil"), names.index(pupil.name))
        elif action < 0.97 and model.done:
            place = rng.randrange(len(model.done))
            change, was_undone = stored.history()[len(model.done) - 1 - place], False
            with suppress(Conflict):
                stored.undo(by, change.id, may_undo_any=True)
                was_undone = True
            assert was_undone == model.undo(place)
        elif len(set(model.owners().values())) > 2:
            pupil = model.owners()[row]
            erase_pupil(store, people[pupil], by)
            model.erase(pupil)

        assignment = stored.load()
        assert {x.row: (assignment.name_of(x), x.teacher_mark) for x in assignment.essays} == model.standing()
        assert {x.row: x.person for x in assignment.essays} == {row: people[x] for row, x in model.owners().items()}
        assert stored.state().marked == sum(mark is not None for _, mark in model.standing().values())
        assert not [pupil for pupil in model.erased if names[pupil] in repr(stored.snapshot())]


def all_that_is_kept(school):
    """Every file, and for PostgreSQL the files of every table."""
    kept = [path.read_bytes() for path in Path("school").rglob("*") if path.is_file()]
    with school.store.database.reading() as db:
        kept += [repr(db.execute(select(table)).all()).encode() for table in metadata.tables.values()]
    if school.store.database.is_shared:
        with school.store.database.engine.connect() as db:
            db.exec_driver_sql("CHECKPOINT")
            files = "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class "
            files += "WHERE oid > 16383 AND relkind IN ('r', 't', 'i')"
            kept += db.exec_driver_sql(files).scalars()
    return b"\n".join(kept).lower()


@pytest.mark.parametrize("what", ["pupil", "class"])
def test_erasure_leaves_no_name_and_no_sentence(either_school, what):
    school, sentence = either_school, "My unkle Barnaby keeps eleven quinces in his wheelbarrow."
    traces = [b"zeph", b"quillon", b"barnaby", b"quinces", b"zq7741"]
    rows = [
        ["Zephyrine Quillon", f"{sentence} {ESSAYS[0]}", "9"],
        *([f"Pupil {i}", ESSAYS[i], 3 + i] for i in range(1, 8)),
    ]
    first = school.start(rows=rows, class_name="9C")
    roster = [
        ["Name", "Email", "Mark"],
        ["Quillon, Zephyrine", "zq7741@example.org", ""],
        *([x[0], "", ""] for x in rows[1:]),
    ]
    first.post("/roster", {"roster": ("list.csv", as_csv(roster))})
    first.post("/essays/0/notes", action="attach", text="A vivid example, Zephyrine.", passage=sentence)
    first.post("/essays/0/text", text=f"{sentence} {ESSAYS[9]}", redraft="yes")
    first.change(1, "rename", value="Zephyrine Quillon")
    first.undo_latest().raise_for_status()
    before = first.marks("Mark")
    second = school.start(
        rows=[["Zephyrine Quillon", sentence, "4"], rows[1]], **{"class": first.stored.details().class_id}
    )
    other = school.start(rows=[["Someone Else", ESSAYS[20], "5"]], earlier=first.stored.key, class_name="9D")
    second.marks(), other.marks()
    page = f"/people/{first.stored.load().submissions[0].person}"
    assert "4 out of 12" in text_of(school.client.get(page)) and "Spelling" in school.client.get(page).text
    data = school.client.get(f"{page}/data.json")
    assert [len(x["essays"]) for x in data.json()["assignments"]] == [2, 1] and "Pupil 1" not in data.text
    assert all(trace in all_that_is_kept(school) for trace in traces)

    school.client.post(f"{page}/erase" if what == "pupil" else f"{first.group}/delete").raise_for_status()
    kept = [other, *([first, second] if what == "pupil" else [])]
    if what == "pupil":
        first.post("/columns", name=0, text=1, score=2).raise_for_status()
        assert first.marks("Mark") == {name: mark for name, mark in before.items() if "Quillon" not in name}
        assert first.get("/essays/0").status_code == 404 and second.marks() == {"Pupil 1": "4"}
    assert other.marks() == {"Someone Else": "5"} and "A vivid example, [erased]." in other.get("/sheets").text
    left = (
        all_that_is_kept(school)
        + b"".join(x for desk in kept for x in unzipped(desk.get("/export.zip").content).values()).lower()
    )
    assert [trace for trace in traces if trace in left] == [] and school.client.get(page).status_code == 404


def test_a_namesake_is_not_erased_with_a_pupil(school):
    desk = school.start(rows=[["Ann Lee", ESSAYS[0], "3"], ["Ann Lee", ESSAYS[1], "9"]])
    school.client.post(f"/people/{desk.stored.load().submissions[0].person}/erase").raise_for_status()
    desk.post("/columns", name=0, text=1, score=2).raise_for_status()
    assert desk.marks() == {"Ann Lee": "9"} and len(desk.stored.upload().sheets[""].rows) == 1


def test_saving_a_mark_and_polling_read_no_other_essay(school):
    desk = school.start(30, marked=3)
    desk.marks()
    school.worker.close()
    read = []

    @event.listens_for(school.store.database.engine, "before_cursor_execute")
    def count_rows(db, cursor, statement, values, *_):
        if statement.startswith("SELECT"):
            read.append(len(cursor.connection.execute(statement, values).fetchall()))

    saved = desk.client.post(f"{desk.address}/essays/9", data={"version": 0, "mark": "5"}, follow_redirects=False)
    assert (saved.status_code, desk.get("/status").status_code, max(read)) == (303, 200, 1)


MARKING_FOR_EVER = """
import itertools, sys
from pathlib import Path
from essay_scoring.classroom import marking
from essay_scoring.classroom.records import Mark
from essay_scoring.web.store.school import Store
from essay_scoring.web.store.staff import Caller

(stored,) = Store(Path("school"), sys.argv[1] or None).all()
with stored.database.working_on(stored.id):
    for number in itertools.count():
        with stored.editing_essay(Caller(1, ""), "Gave a mark", 0) as assignment:
            essay = assignment.submissions[0]
            marking.give_mark(essay, "", Mark(2 + number % 11), essay.version)
        print(number, flush=True)
"""


def test_a_killed_process_loses_no_mark_that_it_had_saved(database, small_encoder, monkeypatch):
    with School("school", Recipe.frozen(encoder=small_encoder), database=database) as school:
        school.start().marks()
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    with subprocess.Popen([sys.executable, "-c", MARKING_FOR_EVER, database or ""], stdout=subprocess.PIPE) as process:
        lines = [process.stdout.readline() for _ in range(25)]
        process.kill()
        saved = len([*filter(None, lines), *process.stdout])
    (stored,) = Store(Path("school"), database).all()
    values = [mark.value for mark in stored.load().submissions[0].history]
    assert 25 <= saved <= len(values) <= saved + 1 and values == [2 + number % 11 for number in range(len(values))]
    with stored.database.working_on(stored.id) as is_free:
        assert is_free and stored.state().revision == stored.state().learnt_revision + len(values)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_two_servers_share_the_people_and_the_work(database, small_encoder):
    recipe = Recipe.frozen(encoder=small_encoder)
    with School("school", recipe, database=database) as one, School("school", recipe, database=database) as other:
        one.worker.close()  # so the other must notice the work by itself
        head = one.start(8, marked=6)
        head.post("/essays", name="Late", text=ESSAYS[9] + "\0").raise_for_status()
        assert all(head.marks().values()) and head.stored.load().submissions[8].text.endswith("\0")
        elsewhere = other.browser()
        elsewhere.cookies = one.invite(head, "Mr Mark", "marker").client.cookies
        assert elsewhere.get(head.address).url.path == head.address
        with one.store.database.working_on(0x7FFF) as first, other.store.database.working_on(0x7FFF) as second:
            assert (first, second) == (True, False)
