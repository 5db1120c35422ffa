"""Uploading a model, and nothing that a student wrote."""

import logging
import re
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi
from huggingface_hub.utils import validate_repo_id

from essay_scoring.errors import InputError
from essay_scoring.files import digest, slug
from essay_scoring.training.export.saving import model_files
from essay_scoring.training.export.settings import UploadSettings

logger = logging.getLogger(__name__)

LONGEST_NAME = 96


def repository_name(upload: UploadSettings, experiment: str, prompt: str, fold: int, alone: bool) -> str:
    """Ask for it before training, since a name that the Hub would refuse is refused here."""
    name = upload.hub_model_id or experiment[:60].rstrip("-")
    if not (alone and upload.hub_model_id):
        name += f"-prompt-{slug(prompt)}-fold-{fold}"
    if not upload.hub_model_id:
        name = re.sub("-+", "-", name)
        name = name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 9].rstrip('-')}-{digest(name)[:8]}"
    try:
        validate_repo_id(name)
    except ValueError as error:
        raise InputError(
            f"The Hub would refuse the name {name}.", hint=f"Choose another `hub_model_id`. {error}"
        ) from error
    return name


def push_model(folder: Path, repo_id: str, upload: UploadSettings) -> None:
    api = HfApi(token=upload.hub_token)
    files = [CommitOperationAdd(name, folder / name) for name in model_files(folder)]
    try:
        repo_id = api.create_repo(repo_id, private=upload.hub_private_repo, exist_ok=True).repo_id
        if upload.hub_private_repo and not api.model_info(repo_id).private:
            raise ValueError("the repository exists and is public. Make it private, or choose another `hub_model_id`.")
        if upload.hub_revision:
            api.create_branch(repo_id, branch=upload.hub_revision, exist_ok=True)
        api.create_commit(repo_id, files, commit_message="Upload the essay scorer", revision=upload.hub_revision)
    except Exception as error:  # the client lets its HTTP library's own errors through, and that library varies
        raise InputError(
            f"The upload to {repo_id} failed: {error}\nThe model is safe in {folder}. Repeat the command to try again."
        ) from error
    logger.info(f"Uploaded {len(files)} files to {repo_id}.")
