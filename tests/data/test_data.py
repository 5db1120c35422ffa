import json
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from helpers import ASAP, ASAP_DIR, FROZEN, SAMPLE, needs_asap, read_rows, results_of, sample_rows, write_rows

from essay_scoring.data.corpus import load_corpus
from essay_scoring.data.settings import DataSettings
from essay_scoring.data.splitting import make_splits
from essay_scoring.reading.scale import ScoreScale


def splits_of(**flags):
    args = DataSettings(**flags)
    return make_splits(load_corpus(args), args, 42)


@needs_asap
def test_every_asap_label_is_true(tmp_path):
    with zipfile.ZipFile(tmp_path / "asap-aes.zip", "w") as archive:
        archive.write(ASAP, ASAP.name)
    corpus = load_corpus(DataSettings(data_file="asap-aes.zip"))
    labels = dict(zip(corpus.essays["id"][:], corpus.essays["score"][:], strict=True))
    lines = [line.split(b"\t") for line in ASAP.read_bytes().split(b"\n")[1:-1]]
    assert labels == {cells[0].decode(): int(cells[6]) for cells in lines}
    assert (corpus.kind, len(labels), labels["10534"]) == ("asap", 12_978, 1)
    assert list(Counter(corpus.essays["prompt"][:]).values()) == [1783, 1800, 1726, 1772, 1805, 1800, 1569, 723]


@needs_asap
def test_published_folds():
    if not (ASAP_DIR / "folds").exists():
        pytest.skip("the published folds are absent")
    splits = splits_of(data_file=str(ASAP), folds_dir=str(ASAP_DIR / "folds"), prompt="all")
    tested = [key for split in splits for key in split.parts["test"]["id"][:]]
    assert sorted(tested) == sorted((ASAP_DIR / "folds/fold_0/test_ids.txt").read_text().split())
    assert [split.scale for split in splits[-2:]] == [ScoreScale(0, 30), ScoreScale(0, 60)]


@needs_asap
def test_asap_cut_off_between_or_inside_rows(run):
    start = ASAP.read_bytes()[:500_000]
    for content in (start, start[: start.rindex(b"\n") + 1]):
        Path(ASAP.name).write_bytes(content)
        run(FROZEN, "--data_file", ASAP.name, error="cut off")
    assert load_corpus(DataSettings(data_file=str(Path(ASAP.name).rename("part.tsv")))).kind == "asap-modified"


def test_seeded_folds_are_stratified_and_test_each_essay_once():
    splits = splits_of(fold="all")
    everything = sorted(row["essay_id"] for row in sample_rows())
    assert sorted(key for split in splits for key in split.parts["test"]["id"][:]) == everything
    totals = Counter(float(row["domain1_score"]) for row in sample_rows())
    for split in splits:
        assert [len(part) for part in split.parts.values()] == [60, 20, 20]
        assert sorted(key for part in split.parts.values() for key in part["id"][:]) == everything
        tested = Counter(split.parts["test"]["score"][:])
        assert all(abs(tested[score] - total / 5) < 1 for score, total in totals.items())
    assert splits_of(fold="3")[0].sha256 == splits[3].sha256 != splits[2].sha256


def asap_like(change=lambda rows: None):
    rows = [{**row, "essay_id": str(i)} for i, row in enumerate(sample_rows())]
    change(rows)
    Path("data").mkdir(exist_ok=True)
    write_rows("data/training_set_rel3.tsv", rows, "\t")


def write_fold(train=range(60), dev=range(60, 80), test=range(80, 100)):
    Path("data/folds/fold_0").mkdir(parents=True)
    for name, ids in (("train", train), ("dev", dev), ("test", test)):
        Path(f"data/folds/fold_0/{name}_ids.txt").write_text("".join(f"{i}\r\n" for i in ids))


def test_default_files_are_used_and_a_changed_checksum_is_reported(caplog):
    asap_like()
    write_fold()
    (split,) = splits_of()
    assert split.parts["validation"]["id"][:] == [str(i) for i in range(60, 80)]
    assert "differs from Kaggle's ASAP file: it has 100 essays" in caplog.text


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"test": range(80, 101)}, "test_ids.txt, line 21: no scored essay has the id '100'"),
        ({"test": range(79, 100)}, "test_ids.txt, line 1: the id 79 is already in dev_ids.txt"),
        ({"train": range(58)}, "2 ids are in no list (58, 59)"),
    ],
)
def test_folds_that_do_not_match_the_data(run, lists, message):
    asap_like()
    write_fold(**lists)
    run(FROZEN, error=message)
    assert not Path("runs").exists()


def every(column, value):
    return lambda rows: [row.update({column: value}) for row in rows]


def two_prompts(rows):
    for row in rows[50:]:
        row.update(essay_set="2", domain1_score=int(row["domain1_score"]) // 2)


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (
            lambda rows: rows[3].update(domain1_score=13),
            "",
            "rel3.tsv, line 5: the score 13 is outside the scale, 2 to",
        ),
        (lambda rows: rows[3].update(domain1_score=7.5), "", "line 5: the score 7.5 is outside the scale"),
        (lambda rows: rows[3].update(domain1_score="B"), "", "line 5: the score 'B' is not a number"),
        (lambda rows: rows[3].update(essay="a" * 250_001), "", "line 5: the essay has 250,001 characters"),
        (lambda rows: rows[3].update(essay=" "), "", "line 5: the essay is empty"),
        (lambda rows: rows[3].update(essay="@#"), "--clean_text", "line 5: the essay is empty once it is cleaned"),
        (lambda rows: rows.__delitem__(slice(12, None)), "", "too few essays"),
        (every("domain1_score", 8), "", "every train essay has the score 8"),
        (every("essay", "Computers are good."), "", "'essay' is the same in every row"),
        (every("essay", "Computers are good."), "--text_column essay", "learnt nothing"),
        (every("score", 1), "", "could be any of 'domain1_score', 'score'"),
        (two_prompts, "", "--prompt all for one model each, or --pool_prompts"),
        (two_prompts, "--pool_prompts", "needs one rubric"),
        (two_prompts, "--prompt 9", "no prompt '9'. Its prompts are 1, 2"),
        (two_prompts, "--prompt 1 --fold 5", "The folds are 0 to 4"),
        (two_prompts, "--prompt 1 --folds_dir nowhere", "nowhere holds no folds"),
        (two_prompts, "--data_file absent.tsv", "absent.tsv does not exist"),
        (two_prompts, "--text_column body", "no column 'body'"),
    ],
)
def test_bad_data_saves_nothing(run, change, flags, message):
    asap_like(change)
    run(FROZEN, flags, error=message)
    assert [path for path in Path("runs").rglob("[!.]*") if path.is_file()] == []


def test_the_sample_is_announced_everywhere(run, caplog):
    table = run(FROZEN, "--prompt 1")
    (folder,) = Path("runs").glob("sample-*/prompt-1/fold-0")
    for text in (table, caplog.text, results_of(folder)["data"]["notice"], (folder / "README.md").read_text()):
        assert "model-written, model-labelled" in text and "kaggle.com" in text
    assert "published" not in table
    assert "kaggle.com" in run(FROZEN, "--prompt 2", error="prompt 1 alone")
    assert load_corpus(DataSettings(data_file=str(SAMPLE))).kind == "sample"


def test_own_file_with_half_points_and_unscored_rows(caplog):
    rows = [{"Full Text": row["essay"], "OVERALL": f"{int(row['domain1_score']) / 2}"} for row in sample_rows()]
    rows = [{**row, "OVERALL": "" if i == 4 else row["OVERALL"].replace(".", ",")} for i, row in enumerate(rows)]
    write_rows("marks.csv", rows, ";")
    (split,) = splits_of(train_file="marks.csv")
    assert split.scale == ScoreScale(1, 6, 0.5)
    assert {name: len(part) for name, part in split.parts.items()} == {"train": 80, "validation": 19}
    assert "1 rows with no score are not learnt from, on line 6" in caplog.text


@pytest.mark.parametrize(
    ("factor", "shift", "scale"), [(20, -40, (0, 200, 20)), (1, -7, (-5, 5, 1)), (0.1, 0, (0.2, 1.2, 0.1))]
)
def test_any_numeric_scale(run, factor, shift, scale):
    rows = [
        {"essay": row["essay"], "score": f"{int(row['domain1_score']) * factor + shift:g}"} for row in sample_rows()
    ]
    write_rows("marks.csv", rows)
    run(FROZEN, "--train_file marks.csv --output_dir out")
    config = json.loads(Path("out/config.json").read_text())
    assert (config["score_min"], config["score_max"], config["score_step"]) == scale
    predicted = {float(row["predicted_score"]) for row in read_rows("out/validation_predictions.csv")}
    assert len(predicted) > 3 and predicted <= {float(row["score"]) for row in rows}
    assert "100, each held out in turn" in Path("out/report.html").read_text()


def test_gaps_repeats_and_a_mistyped_score_are_reported(run, own_split):
    train, test = read_rows("train.csv"), read_rows("test.csv")
    train[0]["score"], train[1]["score"], train[2]["score"] = "", "N/A", "32"
    test[0] |= {"id": train[5]["id"], "essay": train[6]["essay"].upper() + " "}
    write_rows("train.csv", train)
    write_rows("test.csv", test)
    run(FROZEN, own_split, "--output_dir out")
    results = results_of("out")
    assert (results["data"]["unscored_rows"], results["data"]["repeated_ids"], results["repeated_texts"]) == (3, 1, 1)
    assert "train.csv, line 4: the mark 32 is left out" in " ".join(results["warnings"])


def test_length_does_not_give_the_sample_s_scores_away(saved):
    assert results_of(saved)["test_qwk_length_only"] < 0.5
