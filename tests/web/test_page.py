import csv
import shutil
import sqlite3
from contextlib import closing
from itertools import cycle
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from documents import WRITERS, zipped
from helpers import sample_rows, without_a_browser, write_rows
from playwright.sync_api import expect, sync_playwright

from benchmarks.speed.serving import server
from essay_scoring import EssayScorer, InputError
from essay_scoring.marking.scheme import MarkScheme
from essay_scoring.web.store import Store

CHROMIUM = shutil.which("chromium")
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def browser():
    if not CHROMIUM:
        without_a_browser()
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=CHROMIUM)) as browser:
        yield browser.new_context()


@pytest.fixture
def serving(small_encoder):
    return lambda: server(Path("school"), "--model_name_or_path", str(small_encoder), "--num_threads", "1")


def accessible(page):
    results = Axe().run(page, options={"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]})
    assert not results.violations_count, results.generate_report()


def click(page, name):
    page.get_by_role("link", name=name).or_(page.get_by_role("button", name=name)).first.click()


def type_mark(page, mark):
    with page.expect_navigation():
        page.keyboard.type(mark)
        page.keyboard.press("Enter")


def downloaded(page):
    click(page, "Download and more")
    with page.expect_download() as download:
        click(page, "Download the gradebook")
    return list(csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines()))


def test_from_a_zip_to_a_gradebook_through_a_kill(browser, serving):
    rows, names = sample_rows()[:24], [f"Pupil {chr(65 + i)}" for i in range(23)] + [HOSTILE]
    grades = {name: "EDCBA"[(int(x["domain1_score"]) - 1) * 5 // 12] for name, x in zip(names, rows, strict=True)}
    files = {
        f"{name}_{i}_assignsubmission_file/a.{suffix}": WRITERS[suffix](rows[i]["essay"])
        for i, (name, suffix) in enumerate(zip(names, cycle(WRITERS)))
    }
    Path("in.zip").write_bytes(zipped(files | {"Scanned_99_assignsubmission_file/a.jpg": "x"}))
    page, asked, given = browser.new_page(), set(), {}
    page.on("request", lambda request: asked.add(request.url.split(":")[1]))
    with serving() as (address, _):
        page.goto(address)
        accessible(page)
        page.get_by_label("Drop the essays").set_input_files("in.zip")
        page.get_by_label("Your marks").fill("A B C D E")
        click(page, "Read the essays")
        expect(page.locator("h1")).to_have_text("24 of 25 essays were read")
        accessible(page)
        click(page, "Yes, go on")
        page.wait_for_url("**/mark")
        type_mark(page, "Z")
        expect(page.get_by_role("alert")).to_contain_text("not one of your marks: E, D, C, B, A")
        for _ in range(8):
            name = page.locator("h1").inner_text()
            type_mark(page, given.setdefault(name, grades[name]).lower())
            expect(page.get_by_role("status")).to_have_text(f"Saved: {name} has {grades[name]}.")
        accessible(page)
        place = page.url.removeprefix(address).split("/mark")[0]

    with serving() as (address, _):  # the first was killed as soon as the last mark was saved
        page.goto(address + place)
        expect(page.locator(".trust")).to_contain_text("On 8 essays")
        expect(page.locator("tbody .tag")).to_have_count(24)
        assert page.locator("tbody .yours").count() == 8 and "QWK" not in page.content()
        assert page.locator("tbody th").first.inner_text() == "Scanned"
        accessible(page)
        page.get_by_role("button", name="Pupil").click()
        assert page.locator("tbody th").all_inner_texts() == sorted([*names, "Scanned"])

        click(page, other := next(name for name in names if name not in given))
        expect(page.get_by_text("words were read")).to_be_visible()
        accessible(page)
        (tab := browser.new_page()).goto(page.url)
        page.get_by_role("button", name="A", exact=True).click()
        expect(page.locator(".big")).to_have_text("A Yours")
        tab.get_by_role("button", name="E", exact=True).click()
        expect(tab.get_by_role("alert")).to_contain_text("another tab")

        click(page, "Download and more")
        page.get_by_label("Pupil", exact=True).fill("=Late")
        page.get_by_label("Essay", exact=True).fill(sample_rows()[50]["essay"])
        click(page, "Add and mark it")
        expect(page.locator(".big")).to_contain_text("Computer")
        book = {row["essay"]: row for row in downloaded(page)}
        assert {x: row["mark"] for x, row in book.items() if row["marked_by"] == "teacher"} == given | {other: "A"}
        assert book["'=Late"]["mark"] in list("EDCBA") and book["Scanned"]["mark"] == ""
        accessible(page)
        click(page, "Prepare the feedback")
        click(page, "Open the feedback")
        expect(page.locator("article")).to_have_count(25)

        page.go_back()
        page.get_by_label("cannot be undone").check()
        click(page, "Delete it")
        expect(page.get_by_text("None yet")).to_be_visible()
    assert [path for path in Path("school").rglob("*") if path.is_file()] == [] and asked == {"//127.0.0.1"}


def test_the_sample_and_a_sheet_with_a_saved_scorer(browser, serving, saved):
    shutil.copytree(saved, "school/year8")
    texts = [row["essay"] for row in sample_rows()[:6]]
    write_rows(
        "a.csv", [{"Who": f"P{i}", "Draft": x[:150], "Final": x, "Mine": "12" * (i == 0)} for i, x in enumerate(texts)]
    )
    write_rows("list.csv", [{"Name": f"P{i}", "Grade": ""} for i in range(7)])
    page = browser.new_page()
    with serving() as (address, _):
        page.goto(address)
        click(page, "Try the sample class")
        page.wait_for_url("**/assignments/*")
        page.request.post(f"{page.url}/work", form={"action": "stop"})
        page.reload()
        click(page, "Go on")
        expect(page.locator("tbody .tag")).to_have_count(48)

        page.goto(address)
        page.get_by_label("Drop the essays").set_input_files("a.csv")
        page.get_by_label("saved scorer").select_option("year8")
        click(page, "Read the essays")
        click(page, "Yes, go on")
        expect(page.get_by_role("alert")).to_contain_text("Choose the column")
        for label, column in (("The essays", "Final"), ("names", "Who"), ("already given", "Mine")):
            page.get_by_label(label).select_option(label=column)
        click(page, "Yes, go on")
        expect(page.locator("tbody .tag")).to_have_count(6)
        click(page, "Download and more")
        page.get_by_label("class list").set_input_files("list.csv")
        click(page, "Use this class list")
        expect(page.get_by_text("Missing.")).to_be_visible()
        expected = [str(score["predicted_score"]) for score in EssayScorer.load(saved).score(texts[1:])]
        assert [row["Grade"] for row in downloaded(page)] == ["12", *expected, ""]


def test_a_later_store_is_refused():
    with Store(Path()).draft() as assignment:
        pass
    with closing(sqlite3.connect(assignment.folder / "assignment.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="Upgrade"):
        assignment.state()


def test_marks_in_a_teacher_s_words():
    assert str(MarkScheme.from_description("0-20 in halves")) == "0 to 20 in steps of 0.5"
    assert MarkScheme.from_description("Not yet, Pass, Merit").grades == ["Not yet", "Pass", "Merit"]
    with pytest.raises(InputError):
        MarkScheme.from_description("A to E")
