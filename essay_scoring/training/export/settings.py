"""Where a scorer is uploaded."""

from dataclasses import dataclass

from essay_scoring.settings import setting


@dataclass
class UploadSettings:
    push_to_hub: bool = setting(False, "Upload the model and its card, and nothing that a student wrote.")
    hub_model_id: str | None = setting(None, "Default: the run's name.")
    hub_private_repo: bool | None = setting(None, "Upload only to a private repository.")
    hub_revision: str | None = setting(None, "The branch.")
    hub_token: str | None = setting(None, "Default: that of `hf auth login`.")
