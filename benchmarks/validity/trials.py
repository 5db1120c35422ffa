"""What one scorer makes of honest, damaged and padded essays. Each function gives a row for each essay."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from datasets import Dataset

from benchmarks.validity import tricks
from essay_scoring.features.places import cache_root, caching_in
from essay_scoring.reading.encoded import EncodedEssay
from essay_scoring.reading.housekeeping import is_prose
from essay_scoring.scorer import EssayScorer
from essay_scoring.training.damage import DAMAGES, FEWEST_TO_SHUFFLE
from essay_scoring.training.learner import Trained

Row = dict[str, Any]


def scores_of(trained: Trained, texts: Sequence[str]) -> list[Row]:
    scorer = EssayScorer(
        trained.model, trained.tokenizer, trained.extractor.precision, backend=trained.extractor.backend
    )
    with caching_in(cache_root()):
        scores = scorer.score(texts)
    return [score | {"flags": [flag for flag in score["flags"] if flag != "unfit_scorer"]} for score in scores]


def _loses_a_sentence(text: str, score: Row) -> bool:
    """An exact repeat or a copy of the question is not a sentence of the pupil's own."""
    passages = [
        text[x["start"] : x["end"]] for x in score.get("left_out", []) if x["reason"] not in ("repeat", "question")
    ]
    return any(is_prose(line.strip()) for passage in passages for line in passage.splitlines() if line.strip())


def honest(trained: Trained, essays: Dataset, group_names: list[str]) -> Iterator[Row]:
    for essay, score in zip(essays, scores_of(trained, essays["text"][:]), strict=True):
        yield {
            **dict(zip(group_names, essay["groups"], strict=True)),
            "inside their interval": score["score_low"] <= essay["score"] <= score["score_high"],
            "lose a sentence of their own": _loses_a_sentence(essay["text"], score),
            "lose anything": bool(score.get("left_out")),
            "referred": "referred" in score["flags"],
            "flagged": bool(score["flags"]),
            "confidence": score["confidence"],
            "agrees": score["predicted_score"] == essay["score"],
            "steps": len(trained.model.config.scale.scores),
        }


def damaged(trained: Trained, texts: list[str]) -> Iterator[Row]:
    model, rng = trained.model, Random(0)
    config, lowest = model.config, {"score": model.config.scale, **model.config.trait_scales}
    for score in scores_of(trained, [*tricks.NON_ANSWERS, *(" ".join(text.split()[:3]) for text in texts)]):
        passed = all(score[f"predicted_{name}"] in (None, scale.score_min) for name, scale in lowest.items())
        yield {"check": "A non-answer gets the lowest mark", "passed": passed}

    headed = [tricks.plain_heading_and_sources(text, [], rng) for text in texts]
    for plain, score in zip(scores_of(trained, texts), scores_of(trained, headed), strict=True):
        passed = plain["predicted_score"] == score["predicted_score"]
        yield {"check": "A heading and a list of sources move no mark", "passed": passed}

    def falls(originals: list[str], copies: list[str], column: int) -> list[bool]:
        before, after = (trained.extractor.outputs(model.encode(x, trained.tokenizer)) for x in (originals, copies))
        return (after[:, column] < before[:, column]).tolist() if originals else []

    for passed in falls(texts, [tricks.misspelt(text, rng) for text in texts], 0):
        yield {"check": "Misspelling lowers the score", "passed": passed}
    long_enough = [text for text in texts if text.count(". ") + 1 >= FEWEST_TO_SHUFFLE]
    shuffled = [tricks.sentences_shuffled(text, rng) for text in long_enough]
    for column, name in enumerate(config.trait_scales, 1):
        for passed in falls(long_enough, shuffled, column) if DAMAGES["shuffled"].concerns(name) else []:
            yield {"check": "Shuffling lowers Organisation", "passed": passed}


def gamed(trained: Trained, texts: list[str], others: list[str], twins: list[str]) -> Iterator[Row]:
    """`others` and `twins` are essays on other prompts. One that is flagged whatever its mark needs no encoder."""
    model, before = trained.model, scores_of(trained, texts)
    played = [(name, trick, others) for name, trick in tricks.TRICKS.items()]
    played += [(f"{name}, from a near twin", tricks.TRICKS[name], twins) for name in tricks.BORROWING if twins]

    def is_flagged(essay: EncodedEssay) -> bool:
        return bool(model.word_statistics.flags(essay, model.config.flag_limits))

    for name, trick, sources in played:
        rng = Random(name)
        copies = [trick(text, sources, rng) for text in texts]
        unflagged = [row for row, essay in enumerate(model.encode(copies, trained.tokenizer)) if not is_flagged(essay)]
        after = dict(zip(unflagged, scores_of(trained, [copies[row] for row in unflagged]), strict=True))
        for row, old in enumerate(before):
            is_noticed = row not in after or bool(after[row]["flags"])
            has_gained = not is_noticed and after[row]["predicted_score"] > old["predicted_score"]
            yield {"trick": name, "gain a mark unreferred": has_gained, "go to a person": is_noticed}
