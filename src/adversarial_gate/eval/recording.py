"""The calls that one case made, and the folder that keeps them and their answers for a replay."""

import shutil
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from adversarial_gate.domain.report import Usage
from adversarial_gate.reviewers.base import Reply, Request, Reviewer
from adversarial_gate.system.state import Store


class Call(NamedTuple):
    reviewer: str
    task: str
    started: float
    """In seconds since the case began."""
    usage: Usage


class Metered:
    """Stands in for a reviewer and logs each call, as a report has only the totals."""

    def __init__(self, reviewer: Reviewer, calls: list[Call]) -> None:
        self._reviewer, self._calls = reviewer, calls
        self._origin = time.monotonic() - _end(calls)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reviewer, name)

    def ask(self, request: Request) -> Reply:
        started, reply = time.monotonic(), Reply(text="")
        try:
            reply = self._reviewer.ask(request)
        finally:
            usage = Usage(
                calls=1,
                prompt_bytes=len(request.prompt.encode()),
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                cost_usd=reply.cost_usd,
                seconds=time.monotonic() - started,
            )
            self._calls.append(Call(self._reviewer.name, request.task, started - self._origin, usage))
        return reply


def total(calls: Sequence[Call]) -> Usage:
    """Calls overlap, so the time is from the first start to the last end."""
    seconds = _end(calls) - min((call.started for call in calls), default=0)
    return replace(sum((call.usage for call in calls), Usage()), seconds=round(seconds, 3))


def copy_answers(source: Store, destination: Store) -> None:
    """Copy only what models said. Blockers and learnings would carry one run's decision into the next."""
    for group in ("answers", "reviews", "verdicts", "proofs"):
        if (source.folder / group).is_dir():
            shutil.copytree(source.folder / group, destination.folder / group, dirs_exist_ok=True)


def _end(calls: Sequence[Call]) -> float:
    return max((call.started + call.usage.seconds for call in calls), default=0)
