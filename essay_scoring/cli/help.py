"""The text of --help: a researcher's options on two screens, and the rest by topic."""

import textwrap

from essay_scoring.training.trainer_settings import AFFECT_PROCESS, AFFECT_RESULTS

USAGE = "%(prog)s [arguments.json] [options]    (--help lists them)"
WIDTH, INDENT = 100, 26

TOPICS = {
    "model": "the recipe, the pooling, the head, and how an essay is read",
    "data": "files, columns, scales, rubrics, prompts and folds",
    "trainer": "the options of transformers.TrainingArguments",
    "run": "stages, folders and exports",
    "script": "summaries, comparisons, plugins and threads",
    "scoring": "scoring a file, gradebooks and feedback",
    "hub": "uploading a model",
    "serving": "the marking page and the service",
    "all": "every option",
}

OVERVIEW = """\
usage: run_aes.py [arguments.json] [options]

Train, evaluate and run essay scorers. Each switch has a --no_ form. For example:
  accelerate launch run_aes.py --pooling ahs-max-wlcc --prompt 1

The model
  --model_name_or_path M  An encoder or a saved scorer. Default: bert-base-uncased.
  --recipe R              finetune (the default), paper, frozen or best.
  --pooling P             Such as lhs-cls, gl4-att-cc or ahs-max-wlcc.
  --head H                linear, double, lstm or ridge.
  --loss L                mse or ranking.
  --plugin FILE ...       Register poolers, heads and losses of your own.
  --max_seq_length N      Cut each essay to so many tokens.
  --no_frozen_start       Keep the tuned weights, even if frozen ones do better.
  --model_revision R, --cache_dir DIR, --trust_remote_code

The data
  --data_file FILE        Marked essays. Default: ASAP, or else a small sample.
  --dataset_name NAME     A data set on the Hub.
  --prompt P ...          The prompts to train for, or all.
  --fold N                One of the five folds, or all. Default: 0.
  --score_range MIN MAX   The ends of the scale.
  --train_file FILE, --validation_file FILE, --test_file FILE
  --max_train_samples N, --max_eval_samples N, --max_predict_samples N

Training
  --learning_rate X, --num_train_epochs N, --per_device_train_batch_size N
  --seed N ..., --precision P, --report_to TRACKER, --do_train, --do_eval, --do_predict

Results
  --output_dir DIR        Default: a folder under runs/, named for the settings.
  --predict_file FILE     Score these essays too.
  --summarize DIR ...     Print the table of finished runs.
  --compare DIR DIR ...   Compare systems on the same essays.
  --push_to_hub, --version

For more, give --help with a topic
"""


def _entry(name: str, text: str) -> str:
    start = f"  {name}  ".ljust(INDENT)
    return textwrap.fill(text, WIDTH, initial_indent=start, subsequent_indent=" " * INDENT, break_on_hyphens=False)


def _trainer_options() -> str:
    options = ", ".join(f"--{name}" for name in sorted(AFFECT_RESULTS | AFFECT_PROCESS))
    text = f"These work as usual, and any other is refused with the reason: {options}."
    return textwrap.fill(text, WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)


def help_on(topic: str | None, groups: dict[str, dict[str, str]]) -> str:
    """`groups` has each option's description, by topic."""
    if topic is None:
        return OVERVIEW + "\n".join(_entry(name, about) for name, about in TOPICS.items())
    bodies = {title: "\n".join(_entry(f"--{name}", x) for name, x in own.items()) for title, own in groups.items()}
    bodies["trainer"] = _trainer_options()
    return "\n\n".join(f"{name}: {TOPICS[name]}\n{body}" for name, body in bodies.items() if topic in (name, "all"))
