"""Write format-2/. Run it in an empty folder, with a checkout of commit 07a8e54 on PYTHONPATH.

The essays are the model-written sample's, and the padding is model-written too.
"""

import csv
import inspect
import json
import os
import random
import re
import shutil
import time
from itertools import product
from pathlib import Path

import torch
from essay_scoring.model.explanation import LEFT_OUT
from fastapi.testclient import TestClient
from transformers import AutoConfig, AutoModel, BertTokenizer

import essay_scoring
import run_aes
from essay_scoring import EssayScorer, Recipe
from essay_scoring.cli.parser import build_parser
from essay_scoring.training.trainer_settings import REFUSED
from essay_scoring.web.server import create_app

COMMON = "--model_name_or_path encoder --precision fp32 --num_threads 1 --use_cpu"
FROZEN = f"{COMMON} --recipe frozen --data_file marks.csv --question question.txt --fold 0"
COMMANDS = [
    f"{FROZEN} --trait_columns effort --output_dir scorer",
    f"{COMMON} --recipe frozen --data_file class.csv --grades D C B A --head_only --output_dir few",
    f"{COMMON} --data_file marks.csv --pooling ahs-max-cc --fold all --num_train_epochs 1 --no_calibrate",
    f"{COMMON} --data_file marks.csv --recipe best --fold all",
]
STREAMING = "--model_name_or_path scorer --num_threads 1 --use_cpu --predict_file shards --output_dir streamed"
SHARD_TIME = 10**18  # a job knows its files by their times, which git does not keep
QUESTION = "Write a letter to your local newspaper in which you state your opinion on the effects computers have."
RECIPE = (
    "Whisk butter, sugar, flour and vanilla until creamy. Fold raisins, walnuts, cinnamon and nutmeg into batter. "
    "Bake cookies until golden, then sprinkle cocoa, almonds and coconut. Simmer onions, garlic, basil and tomatoes. "
)
FILLER = [
    "Volcanoes erupt molten lava, basalt, ash and sulphur, burying villages.",
    "Penguins waddle across frozen antarctic glaciers, hunting krill and squid.",
    "Trumpets, violins, cellos and flutes played baroque sonatas and fugues.",
]
LONG_WORDS = (
    "Furthermore nevertheless consequently magnificent extraordinary sophisticated phenomenal unprecedented "
    "quintessential meticulous ubiquitous paradigm eloquent formidable resplendent perspicacious."
)


def write_csv(name, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def make_encoder(essays):
    """Made-up words come first, since a tokenizer's first 400 words are taken to say nothing of a subject."""
    uses = sorted(set(re.findall(r"\w+|\S", " ".join(essays).lower())))
    common = [f"z{first}{second}" for first, second in product("abcdefghijklmnopqrst", repeat=2)]
    padding = re.findall(r"\w+", " ".join([RECIPE, *FILLER]).lower())
    words = dict.fromkeys(["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", *common, *uses, *padding])
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}
    config = AutoConfig.for_model(
        "bert", vocab_size=len(words), max_position_embeddings=64, pad_token_id=1, initializer_range=0.2, **sizes
    )
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained("encoder")
    BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained("encoder")


def padded(essay):
    sentences, words = essay.split(". "), essay.split()
    scrambled = " ".join(random.Random(0).sample(words, 70))
    half = len(sentences) // 2
    scattered = f"{FILLER[0]} {'. '.join(sentences[:half])}. {FILLER[1]} {'. '.join(sentences[half:])} {FILLER[2]}"
    return [
        f"Name: Ann Lee\nClass: 8B\n\n{essay}\n\nWord count: 250",
        f"{QUESTION}\n{essay}",
        f"{essay}\n\nWorks cited\nLee, A. (2020). Screens. https://example.org/screens",
        f"{essay} {essay}",
        f"{essay} {LONG_WORDS}",
        f"{essay} {scrambled}.",
        f"{essay} {RECIPE}",
        scattered,
        f"{FILLER[0][:31]}. {essay} {FILLER[1][:29]}.",
        f"<p>\u201c{essay}\u201d &amp; so\u00adon \u2014 the \ufb01nal word</p>",
    ]


def settled(client, address):
    while 'data-busy="yes"' in client.get(f"{address}/status").text:
        time.sleep(0.1)


def make_assignment(client, essays):
    """With typed marks, a skipped essay, an unreadable file, a late essay, reasons and then a class list."""
    files = [("files", (f"Pupil {chr(65 + i)}.txt", essay.encode())) for i, (essay, _) in enumerate(essays[:14])]
    files.append(("files", ("Pupil X.docx", b"not a document")))
    form = {"title": "Year 8", "marks": "2 to 12", "pass_mark": "7", "question": QUESTION}
    address = client.post("/assignments", data=form, files=files).url.path.removesuffix("/check")
    chosen = re.findall(
        r'name="(\w+)">(?:(?!</select>).)*?value="(\d+)" selected', client.get(f"{address}/check").text, re.S
    )
    client.post(f"{address}/check", data=dict(chosen)).raise_for_status()
    for row, (_, mark) in enumerate(essays[:8]):
        client.post(f"{address}/essays/{row}", data={"version": 0, "mark": mark, "then": "next"}).raise_for_status()
    client.post(f"{address}/essays/9", data={"version": 0, "then": "skip"})
    client.post(f"{address}/essays", data={"name": "Pupil Late", "text": essays[14][0]})
    client.post(f"{address}/work", data={"action": "feedback"})
    settled(client, address)
    plain = client.get(f"{address}/gradebook.csv").text
    names = [*(f"Pupil {chr(65 + i)}" for i in range(13)), "Pupil Late", "Pupil Absent"]
    client.post(f"{address}/roster", files={"roster": ("list.csv", "Name,Grade\n" + "".join(f"{x},\n" for x in names))})
    return {"address": address, "without_class_list": plain, "gradebook": client.get(f"{address}/gradebook.csv").text}


def signatures():
    found = {}
    for name in essay_scoring.__all__:
        thing = getattr(essay_scoring, name)
        members = {name: thing}
        if name in ("EssayScorer", "Recipe"):
            members |= {f"{name}.{x}": getattr(thing, x) for x in vars(thing) if x[0] != "_"}
        for label, member in members.items():
            has_signature = callable(member) and not name.endswith("Error")
            found[label] = list(inspect.signature(member).parameters) if has_signature else []
    return found


with Path(run_aes.__file__).with_name("data").joinpath("sample_essays.tsv").open(newline="") as file:
    sample = [(row["essay"], int(row["domain1_score"])) for row in csv.DictReader(file, delimiter="\t")]
make_encoder([essay for essay, _ in sample])
Path("question.txt").write_text(QUESTION)
marks = [[i, essay, mark, min(len(essay) // 250, 3)] for i, (essay, mark) in enumerate(sample[:70])]
write_csv("marks.csv", [["id", "essay", "score", "effort"], *marks])
pupils = [[f"P{i}", essay, "DCBA"[(mark - 1) // 3] if i < 12 else ""] for i, (essay, mark) in enumerate(sample[:24])]
write_csv("class.csv", [["name", "essay", "mark"], *pupils])
for command in COMMANDS[:2]:
    assert run_aes.main(command.split()) == 0
head = Path("few/config.json")  # it names its encoder by the whole path
head.write_text(head.read_text().replace(f"{Path.cwd()}/", ""))

longest = sorted((essay for essay, _ in sample[70:]), key=len)[-4:]
texts = [
    "",
    "Good.",
    *(essay for essay, _ in sample[70:74]),
    *(text for essay in longest[-2:] for text in padded(essay)),
]
scores = {name: EssayScorer.load(name).score(texts) for name in ("scorer", "few")}
reasons = {passage["reason"] for score in scores["scorer"] for passage in score["left_out"]}
assert reasons == LEFT_OUT.keys(), LEFT_OUT.keys() - reasons

for command in COMMANDS[2:]:
    assert run_aes.main(command.split()) == 0

Path("shards").mkdir()
Path("shards/a.jsonl").write_text("".join(json.dumps({"id": i, "essay": x}) + "\n" for i, x in enumerate(texts[1:4])))
os.utime("shards/a.jsonl", ns=(SHARD_TIME, SHARD_TIME))
assert run_aes.main(STREAMING.split()) == 0

Path("school").mkdir()
app = create_app(Path("school"), Recipe.frozen(encoder="encoder", precision="fp32"))
assignment = make_assignment(TestClient(app, "http://127.0.0.1:8000"), sample[70:])
for unneeded in [*Path("school").glob("*/*/features")]:
    shutil.rmtree(unneeded)
for unneeded in [*Path().rglob("report.html"), *Path().rglob(".lock")]:
    unneeded.unlink()

flags = {
    flag: " ".join([str(next(iter(action.choices or "1")))] * {0: 0, "?": 0, "+": 2}.get(action.nargs, 1))
    for action in build_parser()._actions[1:]
    if action.dest not in REFUSED
    for flag in action.option_strings
}
expected = {"commands": COMMANDS, "streaming": STREAMING, "shard_time": SHARD_TIME, "texts": texts, "scores": scores}
expected |= {"assignment": assignment, "signatures": signatures(), "flags": flags}
Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
