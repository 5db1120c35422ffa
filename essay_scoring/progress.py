"""Progress of long work, as log lines that also read well in a file."""

import logging
import time

logger = logging.getLogger(__name__)

FIRST_REPORT_SECONDS = 10
REPORT_SECONDS = 60


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


class Progress:
    """Call it with each amount of work done. It soon says how long the rest will take, then reports each minute."""

    def __init__(self, task: str, total: float, done: float = 0, advice: str = "") -> None:
        self.task, self.total, self.advice = task, total, advice
        self.done = self.done_before = done
        self.started = time.monotonic()
        self.next_report = self.started + FIRST_REPORT_SECONDS

    def __call__(self, amount: float) -> None:
        self.done += amount
        now = time.monotonic()
        if now < self.next_report or not self.done_before < self.done < self.total:
            return
        left = (now - self.started) * (self.total - self.done) / (self.done - self.done_before)
        logger.info(f"{self.task}: {self.done / self.total:.0%} done, about {duration(left)} left.{self.advice}")
        self.next_report, self.advice = now + REPORT_SECONDS, ""
