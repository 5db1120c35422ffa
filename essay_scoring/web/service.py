"""The routes for programs. They keep no state but the metrics."""

import asyncio
import logging
import time
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from essay_scoring.errors import InputError
from essay_scoring.model.text import MAX_ESSAY_CHARACTERS
from essay_scoring.web.batcher import Batcher, Full
from essay_scoring.web.registry import ScorerRegistry

logger = logging.getLogger(__name__)

MAX_ESSAYS = 256
LISTED = ("score_min", "score_max", "score_step", "grades", "format_version")
REFUSALS: dict[int | str, dict[str, Any]] = {
    404: {"description": "No scorer has this name."},
    413: {"description": "The body is too large."},
    429: {"description": "The queue is full."},
    503: {"description": "The scorer cannot be loaded or run."},
}


class Essays(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    essays: list[Annotated[str, StringConstraints(max_length=MAX_ESSAY_CHARACTERS)]] = Field(max_length=MAX_ESSAYS)
    explain: bool = False


class Scores(BaseModel):
    scores: list[dict[str, Any]] = Field(description="The pipeline's fields for each essay, in order.")


def service_routes(registry: ScorerRegistry) -> APIRouter:
    router, batcher = APIRouter(), Batcher()
    shared: dict[str, Any] = {"namespace": "essay_scoring", "registry": CollectorRegistry()}
    seconds = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
    latency = Histogram("request_seconds", "Time to answer.", ["scorer"], buckets=seconds, **shared)
    places = Histogram(
        "score", "Scores, with the scale as 0 to 1.", ["scorer"], buckets=[x / 10 for x in range(11)], **shared
    )
    scored = Counter("essays", "Essays received.", ["scorer"], **shared)
    flagged = Counter("flagged_essays", "Essays with any flag.", ["scorer"], **shared)
    flags = Counter("flags", "Flags raised.", ["scorer", "flag"], **shared)
    refused = Counter("refused_requests", "Requests that found the queue full.", **shared)
    Gauge("waiting_characters", "The work in the queue.", **shared).set_function(lambda: batcher.load)

    @router.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        return Response(generate_latest(shared["registry"]), media_type=CONTENT_TYPE_LATEST)

    @router.get("/v1/scorers")
    def scorers() -> dict[str, list[dict[str, Any]]]:
        return {
            "scorers": [
                {"name": name, **{key: x.get(key) for key in LISTED}} for name, x in registry.settings().items()
            ]
        }

    @router.post("/v1/scorers/{name}/score", responses=REFUSALS)
    async def score(name: str, body: Essays) -> Scores:
        started = time.perf_counter()
        try:
            scorer = await asyncio.to_thread(registry.get, name)
            if not scorer:
                raise HTTPException(404, "No scorer has this name. GET /v1/scorers lists them.")
            scores = await asyncio.wrap_future(batcher.submit(scorer, body.essays, body.explain))
        except Full:
            refused.inc()
            raise HTTPException(429, "The queue is full. Try again shortly.", {"Retry-After": "5"}) from None
        except (InputError, FloatingPointError) as error:
            logger.error(str(error))
            raise HTTPException(503, "This scorer cannot be used. The server's log says why.") from None
        for found in scores:
            scored.labels(name).inc()
            flagged.labels(name).inc(bool(found["flags"]))
            for flag in found["flags"]:
                flags.labels(name, flag).inc()
            if found["continuous_score"] is not None:
                places.labels(name).observe(scorer.model.config.scale.to_unit([found["continuous_score"]])[0])
        latency.labels(name).observe(time.perf_counter() - started)
        return Scores(scores=scores)

    return router
