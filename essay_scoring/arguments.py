"""The flags of `run_aes.py`, beside those of `TrainingArguments`, and the recipes that give them defaults."""

from dataclasses import dataclass, field
from typing import Any

_TRAINER = {
    "pooling": "ahs-max-wlcc",
    "head": "double",
    "use_counts": False,
    "lr_scheduler_type": "linear",
    "warmup_steps": 0,
    "max_grad_norm": 1.0,
}
_WHOLE = {"clean_text": False, "whole_essay": True, "calibrate": True}

RECIPES: dict[str, dict[str, Any]] = {
    "paper": {
        **_TRAINER,
        "clean_text": True,
        "whole_essay": False,
        "calibrate": False,
        "optim": "sgd",
        "num_train_epochs": 100,
        "early_stopping_patience": 0,
    },
    "finetune": {**_TRAINER, **_WHOLE, "optim": "adamw", "num_train_epochs": 10, "early_stopping_patience": 3},
    "frozen": {**_WHOLE, "pooling": "ahs-mm-cc", "head": "ridge", "use_counts": True},
}
BATCH_SIZE = 32  # over all processes
HEAD_NAMES = ("linear", "bert-finetune", "double", "lstm", "ridge")  # those of modeling_aes, which is slow to import

# SGD's rate would collapse a model under Adam, so each optimiser has its own.
OPTIMIZERS: dict[str, dict[str, Any]] = {
    "sgd": {"learning_rate": 0.03, "weight_decay": 0.0},
    "adam": {"learning_rate": 2e-5, "weight_decay": 0.0},
    "adamw": {"learning_rate": 2e-5, "weight_decay": 0.01},
}
LORA_LEARNING_RATE = 2e-4  # for Adam and AdamW: adapters start at zero, and barely move at the encoder's rate
OPTIMIZER_SPELLINGS = {"adamw_torch": "adamw", "adamw_torch_fused": "adamw"}


def flag(default: Any, help: str, **metadata: Any) -> Any:
    return field(default=default, metadata={"help": help, **metadata})


@dataclass
class ModelArguments:
    model_name_or_path: str = flag("google-bert/bert-base-uncased", "An encoder, a saved scorer, or a folder of them.")
    recipe: str = flag("finetune", "A named set of defaults. An explicit flag always wins.", choices=list(RECIPES))
    pooling: str = flag("ahs-max-wlcc", "Such as lhs-cls, gl4-att-cc or ahs-max-wlcc. Default: the recipe's.")
    head: str = flag("double", "linear (or bert-finetune), double, lstm or ridge. Default: the recipe's.")
    head_dropout: float = flag(0.1, "Dropout in the head. Default: 0.1.")
    clean_text: bool = flag(True, "Lower the case and remove special characters. Default: the recipe's.")
    whole_essay: bool = flag(True, "Read long essays in windows, not the first 510 tokens. Default: the recipe's.")
    use_counts: bool = flag(True, "Give the head surface counts too. Default: the recipe's.")
    calibrate: bool = flag(True, "Match the scores' mean and spread to people's. Default: the recipe's.")
    early_stopping_patience: int = flag(0, "Validations with no gain before training stops; 0 never stops it.")
    fit_on_validation: bool = flag(False, "Fit a frozen ridge head on the validation essays too.")
    tune_counts: bool = flag(False, "Choose the counts' kernel for a frozen ridge head, by leave-one-out.")
    ranking_loss: bool = flag(False, "Train with R2BERT's loss, which moves from ranking to regression.")
    lora_rank: int | None = flag(None, "Train low-rank adapters of this rank, not the encoder's own weights.")


@dataclass
class DataArguments:
    data_file: str | None = flag(None, "Scored essays: CSV, TSV, xlsx, JSONL or Parquet. Default: ASAP, or a sample.")
    dataset_name: str | None = flag(None, "Scored essays as a data set on the Hub, or a local folder of one.")
    dataset_config_name: str | None = flag(None, "The configuration of --dataset_name.")
    train_file: str | None = flag(None, "Training essays, for a split of your own.")
    validation_file: str | None = flag(None, "Validation essays. Default: a fifth of --train_file.")
    test_file: str | None = flag(None, "Test essays.")
    prompt: str | None = flag(None, "The prompt to train for, or 'all' for one model each.")
    pool_prompts: bool = flag(False, "Train one model for many prompts on one rubric.")
    fold: str = flag("0", "The fold, or 'all'. Default: 0.")
    folds_dir: str | None = flag(None, "Id lists. Default: data/folds for ASAP if it exists, else seeded folds.")
    text_column: str | None = flag(None, "Default: detected from the header.")
    score_column: str | None = flag(None, "Default: detected from the header.")
    id_column: str | None = flag(None, "Default: detected from the header.")
    prompt_column: str | None = flag(None, "Default: detected from the header.")
    score_range: list[float] | None = flag(None, "The lowest and the highest score. Default: ASAP's, or inferred.")
    score_step: float | None = flag(None, "The gap between scores. Default: ASAP's, or inferred.")
    rater_columns: list[str] | None = flag(None, "Two or more markers' own scores, for the report.")
    group_columns: list[str] | None = flag(None, "Columns such as gender, whose groups the report compares.")
    trait_columns: list[str] | None = flag(None, "Columns of trait scores, such as grammar, to predict as well.")
    trait_files: list[str] | None = flag(None, "Tables of trait scores by essay id, such as those of ASAP++.")
    trait_range: list[float] | None = flag(None, "Every trait's lowest and highest score. Default: inferred for each.")


@dataclass
class RunArguments:
    predict_file: str | None = flag(None, "Essays to score: a table, or a folder of .txt and .docx files.")
    predictions_file: str | None = flag(None, "Their scores: .csv, .tsv or .xlsx. Default: predictions.csv.")
    summarize: str | None = flag(None, "Print the table of the finished runs under this folder, and stop.")
    compare: list[str] | None = flag(None, "Compare the runs under two folders, with intervals, and stop.")
    export_onnx: bool = flag(False, "Write the scorer for ONNX Runtime too.")
    overwrite_output_dir: bool = flag(False, "Replace the run that the folder holds.")
    keep_weights: bool = flag(False, "Save the models of --fold all too.")
    num_threads: int | None = flag(None, "CPU threads for each process. Default: the cores divided among them.")
    precision: str | None = flag(
        None, "The encoder's. Default: auto for training, fp32 for scoring.", choices=["auto", "fp32", "bf16", "int8"]
    )
