"""Uploading a model, and nothing that a student wrote."""

import logging
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi
from transformers import TrainingArguments

from essay_scoring.errors import InputError

logger = logging.getLogger(__name__)

MODEL_FILES = (
    *("README.md", "config.json", "model.safetensors", "modeling_aes.py", "pipeline_aes.py"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "sentencepiece.bpe.model", "spm.model"),
)


def push_model(folder: Path, repo_id: str, training: TrainingArguments) -> None:
    api = HfApi(token=training.hub_token)
    files = [CommitOperationAdd(name, folder / name) for name in MODEL_FILES if (folder / name).exists()]
    try:
        repo_id = api.create_repo(repo_id, private=training.hub_private_repo, exist_ok=True).repo_id
        if training.hub_revision:
            api.create_branch(repo_id, branch=training.hub_revision, exist_ok=True)
        api.create_commit(repo_id, files, commit_message="Upload the essay scorer", revision=training.hub_revision)
    except Exception as error:  # the client lets its HTTP library's own errors through, and that library varies
        raise InputError(
            f"The upload to {repo_id} failed: {error}\nThe model is safe in {folder}. Repeat the command to try again."
        ) from error
    logger.info(f"Uploaded {len(files)} files to {repo_id}.")
