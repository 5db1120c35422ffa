"""One thread that scores waiting requests together, whichever scorers they are for."""

import threading
from collections import defaultdict, deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial

from essay_scoring.features.device_thread import on_device_thread
from essay_scoring.scorer import EssayScorer, ScoringRequest, score_together

MOST_WAITING = 200_000  # characters; a minute's work for BERT on two cores
CHARACTERS_AT_ONCE = 20_000
LEAST_COST = 500  # of an essay
EXPLAINING_COST = 10
LULL_SECONDS = 0.01
MOST_LULLS = 32


class Full(Exception):
    """The queue has no room."""


@dataclass
class _Request(ScoringRequest):
    answer: Future = field(default_factory=Future)

    @property
    def cost(self) -> int:
        return sum(max(len(text), LEAST_COST) for text in self.texts) * (EXPLAINING_COST if self.explain else 1)

    @property
    def reading(self) -> tuple:
        """Requests that agree in this can go through the encoder together."""
        model = self.scorer.model
        has_weights = any(True for _ in model.pooling.parameters())
        arithmetic = self.scorer.precision, model.config.int8_weight_limit
        return id(model.encoder), arithmetic, id(model) if has_weights else model.config.pooling


class Batcher:
    def __init__(self) -> None:
        self._waiting: deque[_Request] = deque()
        self._changed, self.load = threading.Condition(), 0
        threading.Thread(target=self._serve, daemon=True).start()

    def submit(self, scorer: EssayScorer, texts: list[str], explain: bool) -> Future:
        request = _Request(scorer, texts, explain)
        with self._changed:
            if self.load and self.load + request.cost > MOST_WAITING:
                raise Full
            self._waiting.append(request)
            self.load += request.cost
            self._changed.notify()
        return request.answer

    def _serve(self) -> None:
        while True:
            self._serve_some()

    def _serve_some(self) -> None:
        groups, cost = defaultdict(list), 0
        with self._changed:
            self._changed.wait_for(lambda: self._waiting)
            # Requests come in bursts, and reading one beside the encoder would stall its threads.
            for _ in range(MOST_LULLS):
                if self.load >= CHARACTERS_AT_ONCE or not self._changed.wait(LULL_SECONDS):
                    break
            while self._waiting and cost < CHARACTERS_AT_ONCE:
                request = self._waiting.popleft()
                cost += request.cost
                if request.answer.set_running_or_notify_cancel():
                    groups[request.reading].append(request)
        for requests in groups.values():
            on_device_thread(partial(_answer, requests))
        with self._changed:
            self.load -= cost


def _answer(requests: list[_Request]) -> None:
    try:
        answers = score_together(requests, shared=False)
    except Exception as error:  # it goes to the request that caused it, and to no other
        if len(requests) == 1:
            requests[0].answer.set_exception(error)
        else:
            for request in requests:
                _answer([request])
    else:
        for request, scores in zip(requests, answers, strict=True):
            request.answer.set_result(scores)
