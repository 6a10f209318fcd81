"""Records each call to a reviewer, as a report has only the totals."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from adversarial_gate.domain.report import Usage
from adversarial_gate.plugins import Kind, Registry
from adversarial_gate.reviewers.base import Reply, Request, Reviewer


class Call(NamedTuple):
    reviewer: str
    task: str
    started: float
    ended: float
    usage: Usage


class Meter(Registry):
    """A registry whose reviewers log their calls."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []

    def get(self, kind: Kind, name: str) -> Callable[..., Any]:
        factory = super().get(kind, name)
        return (lambda *args: _Metered(factory(*args), self.calls)) if kind == "reviewers" else factory


def total(calls: Sequence[Call]) -> Usage:
    """Calls overlap, so the time is from the first start to the last end."""
    seconds = max(call.ended for call in calls) - min(call.started for call in calls) if calls else 0.0
    return msgspec.structs.replace(sum((call.usage for call in calls), Usage()), seconds=round(seconds, 3))


class _Metered(Reviewer):
    def __init__(self, reviewer: Reviewer, calls: list[Call]) -> None:
        super().__init__(reviewer.name, reviewer.config)
        self._reviewer, self._calls = reviewer, calls
        self.default_family, self.has_tools = reviewer.default_family, reviewer.has_tools

    def probe(self, env: dict[str, str], deadline: float) -> None:
        self._reviewer.probe(env, deadline)

    def nested(self, env: dict[str, str]) -> bool:
        return self._reviewer.nested(env)

    def identity(self, env: dict[str, str]) -> str:
        return self._reviewer.identity(env)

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
            )
            self._calls.append(Call(self.name, request.task, started, time.monotonic(), usage))
        return reply
