"""Write format-1/. Run it in an empty folder, with a checkout of commit 362552d on PYTHONPATH."""

import csv
import json
import re
from pathlib import Path

import torch
from essay_scoring.command_line import build_parser
from essay_scoring.trainer_flags import REFUSED
from transformers import AutoConfig, AutoModel, AutoTokenizer, BertTokenizer

import modeling_aes
import run_aes

COMMON = "--model_name_or_path encoder --data_file marks.csv --precision fp32 --num_threads 1 --use_cpu"
COMMANDS = [
    f"{COMMON} --recipe frozen --trait_columns effort --output_dir scorer",
    f"{COMMON} --recipe frozen --fold all --fit_on_validation",
    f"{COMMON} --recipe paper --pooling ahs-max-cc --fold all --num_train_epochs 1 --warmup_steps 1",
    f"{COMMON} --pooling ahs-max-cc --fold all --max_steps 1",
]

with Path(run_aes.__file__).with_name("data").joinpath("sample_essays.tsv").open(newline="") as file:
    rows = list(csv.DictReader(file, delimiter="\t"))
marks = [[row["essay_id"], row["essay"], row["domain1_score"], min(len(row["essay"]) // 250, 3)] for row in rows[:50]]
with open("marks.csv", "w", newline="") as file:
    csv.writer(file, lineterminator="\n").writerows([["id", "essay", "score", "effort"], *marks])

words = sorted({word for row in marks for word in re.findall(r"\w+|\S", row[1].lower())})
vocabulary = {word: i for i, word in enumerate(["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", *words])}
sizes = {"hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}
config = AutoConfig.for_model(
    "bert", vocab_size=len(vocabulary), max_position_embeddings=64, pad_token_id=1, initializer_range=0.2, **sizes
)
torch.manual_seed(0)
AutoModel.from_config(config).save_pretrained("encoder")
BertTokenizer(vocab=vocabulary).save_pretrained("encoder")
for command in COMMANDS:
    assert run_aes.main(command.split()) == 0
for report in Path().rglob("report.html"):
    report.unlink()

first = rows[50]["essay"]
texts = [row["essay"] for row in rows[50:56]] + ["", f"<p>\u201c{first}\u201d &amp; so\u00adon</p>", f"{first} {first}"]
scores = AutoModel.from_pretrained("scorer").score(texts, AutoTokenizer.from_pretrained("scorer"))
defined = re.findall(r"^(?:def |class |)([A-Za-z]\w*)(?=[(:]| =)", Path(modeling_aes.__file__).read_text(), re.M)
actions = [action for action in build_parser()._actions[1:] if action.dest not in REFUSED]
flags = {
    flag: " ".join([str(next(iter(action.choices or "1")))] * {0: 0, "?": 0, "+": 2}.get(action.nargs, 1))
    for action in actions
    for flag in action.option_strings
}
expected = {"commands": COMMANDS, "texts": texts, "scores": scores, "names": defined, "flags": flags}
Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
