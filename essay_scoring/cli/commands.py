"""What the script may be asked to do. `arguments.parse_command` resolves the options into one of these."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from essay_scoring.data.settings import DataSettings
from essay_scoring.runs.scoring_settings import ScoringSettings
from essay_scoring.runs.settings import RunSettings
from essay_scoring.training.export.settings import UploadSettings
from essay_scoring.training.recipe import Recipe
from essay_scoring.web.settings import ServerSettings

if TYPE_CHECKING:
    from essay_scoring.data.corpus import Corpus


@dataclass
class Process:
    """What every command needs to start."""

    log_level: str = "passive"
    shows_bars: bool | None = None  # by default, on a terminal
    table_format: str = "markdown"
    use_cpu: bool = False
    num_threads: int | None = None
    ddp_backend: str | None = None
    ddp_timeout: int = 1800
    plugins: Sequence[str] = ()


@dataclass
class Train:
    """Train and measure or, without `output.do_train`, only measure a saved scorer. Then score any unmarked essays."""

    process: Process
    recipes: list[Recipe]  # one for each seed
    data: DataSettings
    output: RunSettings
    scoring: ScoringSettings
    upload: UploadSettings
    few_marks: bool  # whether leave-one-out may take the place of held-out parts
    held_out_of: str | None = None  # the digest of the data that a saved start was tested on a part of

    @property
    def recipe(self) -> Recipe:
        return self.recipes[0]

    def may_leave_one_out(self, corpus: "Corpus") -> bool:
        """ASAP and its sample always have folds, and a saved scorer that goes on with its essays keeps its parts."""
        return self.few_marks and corpus.kind == "other" and self.held_out_of != corpus.sha256

    def output_for(self, recipe: Recipe) -> RunSettings:
        """Several seeds share a named folder."""
        if len(self.recipes) == 1 or not self.output.output_dir:
            return self.output
        return replace(self.output, output_dir=str(Path(self.output.output_dir, f"seed-{recipe.seed}")))


@dataclass
class UseScorer:
    """Score `scoring.predict_file` with the saved scorer that is the recipe's encoder, or export it, or both."""

    process: Process
    recipe: Recipe
    data: DataSettings
    scoring: ScoringSettings
    output_dir: str | None
    fold: int | None  # which to take from a folder of scorers
    export_onnx: bool


@dataclass
class Choose:
    process: Process
    recipe: Recipe
    data: DataSettings
    scoring: ScoringSettings
    output_dir: str | None


@dataclass
class Summarize:
    process: Process
    folders: list[str]


@dataclass
class Compare:
    process: Process
    systems: list[str]


@dataclass
class CompareScorers:
    """List the essays of `scoring.predict_file` whose marks differ between two saved scorers."""

    process: Process
    recipe: Recipe
    data: DataSettings
    scoring: ScoringSettings
    scorers: list[str]


@dataclass
class Serve:
    process: Process
    recipe: Recipe
    folder: Path
    server: ServerSettings
    passage_encoder: str
    page_recipe: Recipe  # for a new class


Command = Train | UseScorer | Choose | Summarize | Compare | CompareScorers | Serve
