"""The routes for programs. They keep no state but the metrics."""

import asyncio
import logging
import time
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError

from essay_scoring.classroom.checks import checks_of_one
from essay_scoring.classroom.records import Score
from essay_scoring.classroom.scheme import MarkScheme
from essay_scoring.data.marks import pass_score
from essay_scoring.data.tables import UNREAD
from essay_scoring.errors import InputError, SaveError
from essay_scoring.web.registry import ScorerRegistry, Served
from essay_scoring.web.service import shapes
from essay_scoring.web.service.batcher import Batcher, Full
from essay_scoring.web.service.metrics import Metrics
from essay_scoring.web.service.score_log import log_scores

logger = logging.getLogger(__name__)

UNUSABLE = "This scorer cannot be used. The server's log says why."
DIGEST_HEADER = "Scorer-Digest"


def _refusals(causes: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"description": cause, "model": shapes.Refusal} for status, cause in causes.items()}


REFUSALS = _refusals(
    {
        404: "No scorer has this name.",
        409: "The scorer has another digest than the one that was asked for.",
        413: "The body is too large.",
        429: "The queue is full.",
        503: "The scorer cannot be loaded or run, or the log cannot be written.",
    }
)


def _pass_mark(body: shapes.Essays, served: Served) -> float | None:
    """Also refuse whatever else this scorer cannot do as it is asked."""
    config, headers = served.scorer.model.config, {DIGEST_HEADER: served.digest}
    if body.digest not in (None, served.digest):
        raise HTTPException(409, f"The scorer's digest is {served.digest}, and the request asks for another.", headers)
    if body.least_confidence is not None and not config.confidence:
        raise HTTPException(422, "This scorer gives no confidence. Train it again to get one.", headers)
    try:
        pass_mark = pass_score(body.pass_mark, config.grades)
    except InputError:
        pass_mark = float("nan")
    if pass_mark is not None and not config.score_min <= pass_mark <= config.score_max:
        raise HTTPException(422, "The pass_mark is not on this scorer's scale.", headers)
    return pass_mark


def _reply(
    name: str, served: Served, body: shapes.Essays, pass_mark: float | None, scores: list[Score]
) -> shapes.Scores:
    """`scores` are those of the essays that could be read."""
    scorer, remaining, replies = served.scorer, iter(scores), []
    scheme = MarkScheme.of_config(scorer.model.config)
    essays: list[Any] = body.essays
    for essay in essays:
        if isinstance(essay, shapes.BadEssay):
            text, error = "", essay.cause
            score = Score(dict.fromkeys(scorer.model.config.score_fields) | {"flags": [UNREAD]})
        else:
            text, error, score = essay.text, None, next(remaining)
        checks = checks_of_one(text, score, scheme, pass_mark, body.least_confidence)
        review = {"review": bool(checks), "review_reasons": list(map(vars, checks))}
        replies.append(shapes.Score.model_validate(score.fields | review | {"id": essay.id, "error": error}))
    return shapes.Scores(scorer=name, digest=served.digest, scores=replies)


def service_routes(registry: ScorerRegistry, score_log: Path | None = None) -> APIRouter:
    router, batcher = APIRouter(), Batcher()
    metrics = Metrics(lambda: batcher.load)

    @router.get("/healthz")
    async def health() -> shapes.Status:
        """Whether the process is up."""
        return shapes.Status(status="ok")

    @router.get("/readyz", responses=_refusals({503: "There are scorers, and none of them can answer."}))
    def readiness() -> shapes.Readiness:
        """Whether scorers can answer, and how many cannot. The first call loads them."""
        usable, unusable = registry.count_usable()
        if unusable and not usable:
            raise HTTPException(503, f"{unusable} of the scorers cannot be used. The server's log says why.")
        return shapes.Readiness(status="ready", unusable=unusable)

    @router.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @router.get("/v1/scorers")
    def scorers() -> shapes.Scorers:
        listed = []
        for name, digest, settings in registry.listing():
            try:
                listed.append(
                    shapes.Scorer.model_validate({"grades": None, **settings, "name": name, "digest": digest})
                )
            except ValidationError as error:
                logger.warning(f"{name} is not listed: its config.json has no valid {error.errors()[0]['loc'][0]}.")
        return shapes.Scorers(scorers=listed)

    @router.post("/v1/scorers/{name}/score", responses=REFUSALS, response_model_exclude_unset=True)
    async def score(name: str, body: shapes.Essays, request: Request, response: Response) -> shapes.Scores:
        started, caller = time.perf_counter(), request.state.caller
        try:
            served = await asyncio.to_thread(registry.get, name)
        except InputError:
            raise HTTPException(503, UNUSABLE) from None
        if not served:
            raise HTTPException(404, "No scorer has this name. GET /v1/scorers lists them.")
        pass_mark, headers = _pass_mark(body, served), {DIGEST_HEADER: served.digest}
        sent = [essay.text if isinstance(essay, shapes.Essay) else None for essay in body.essays]
        texts = [text for text in sent if text is not None]
        try:
            answers = await asyncio.wrap_future(batcher.submit(served.scorer, texts, body.explain))
            scores = [Score(fields, served.scorer.is_unfit) for fields in answers]
            reply = _reply(name, served, body, pass_mark, scores)
            if score_log:
                await asyncio.to_thread(log_scores, score_log, sent, reply, caller.name if caller else "")
        except Full:
            metrics.refused.inc()
            raise HTTPException(429, "The queue is full. Try again shortly.", headers | {"Retry-After": "5"}) from None
        except (InputError, SaveError, FloatingPointError) as error:
            logger.error(str(error))
            raise HTTPException(503, UNUSABLE, headers) from None
        metrics.count(name, served, texts, scores)
        metrics.latency.labels(name).observe(time.perf_counter() - started)
        response.headers.update(headers)
        return reply

    return router
