"""Calls reviewers: in parallel, inside the deadline, with one retry, and never twice for one answer."""

import contextlib
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from adversarial_gate.domain.config import Effort
from adversarial_gate.domain.report import Gap, Usage
from adversarial_gate.resolve.policy import Policy
from adversarial_gate.review import answers, availability
from adversarial_gate.review.code import Code
from adversarial_gate.review.parallel import in_parallel
from adversarial_gate.review.seats import Seat, seat_panel
from adversarial_gate.review.snapshot import Snapshot
from adversarial_gate.reviewers.base import Reply, Request, ReviewerError
from adversarial_gate.session import Session
from adversarial_gate.system import process
from adversarial_gate.system.errors import Incomplete

T = TypeVar("T", bound=msgspec.Struct)
ATTEMPTS = 2


class RawAnswer(msgspec.Struct, frozen=True):
    """A valid answer as it is stored, under `answers/<key>`."""

    reviewer: str
    task: str
    text: str
    model: str = ""


class Job(msgspec.Struct, Generic[T], frozen=True, kw_only=True):
    seat: Seat
    task: str
    key: str
    """Must stand for everything that the answer depends on."""
    prompt: str
    kind: type[T]
    effort: Effort
    paths: tuple[str, ...] = ()
    findings: tuple[dict[str, Any], ...] = ()
    missing: Callable[[T], str] = lambda answer: ""
    """Says what a well-formed answer lacks. Such an answer is retried, and then taken for what it has."""


class NeedsCalls(Exception):
    """Stored answers are not enough, and the panel is not engaged."""

    def __init__(self, jobs: Sequence[Job[Any]]) -> None:
        self.jobs = jobs
        self.gaps: list[Gap] = []
        """What the budget would leave unread even then."""


class Panel:
    def __init__(self, session: Session, policy: Policy, code: Code) -> None:
        self.session, self.config, self.code = session, policy.config, code
        self.seats = seat_panel(session, policy)
        self.members = [seat for seat in self.seats if seat.name in self.config.panel]
        self.deadline = session.deadline(self.config)
        self.engaged = False
        """Until it is, `run` raises `NeedsCalls`. That lets a run that needs no call skip the lock."""
        self.snapshot = Snapshot(code, session.store, session.git.scratch, self.deadline)
        self.usage = Usage()
        self.answer_keys: dict[str, bool] = {}
        """The answers that this run rests on, and whether it paid for each."""
        self._counting = threading.Lock()

    def available(self, seats: Iterable[Seat]) -> list[Seat]:
        """Those that can be called now. Each is probed once, and only when it is needed."""
        seats = list(seats)
        if fresh := [seat for seat in seats if seat.state == "ready" and not seat.probed]:
            probe = partial(availability.preflight, store=self.session.user_store, deadline=self.deadline)
            in_parallel([(seat.name, partial(probe, seat)) for seat in fresh], 1)
        return [seat for seat in seats if seat.state == "ready"]

    def stored(self, seat: Seat, key: str, kind: type[T]) -> T | None:
        raw = self.session.store.read(f"answers/{key}", RawAnswer)
        with contextlib.suppress(answers.InvalidAnswer):
            if raw:
                answer = answers.parse(raw.text, kind)
                self.rests_on(key)
                seat.models |= {raw.model} - {""}
                return answer
        return None

    def rests_on(self, key: str) -> None:
        self.answer_keys.setdefault(key, False)
        self.session.store.touch(f"answers/{key}")

    def run(self, jobs: Sequence[Job[T]], *, share: float = 1.0) -> list[T | None]:
        """An answer for each job, or None with the cause on its seat. `share` is of the time that is left."""
        if not jobs:
            return []
        if not self.engaged:
            raise NeedsCalls(jobs)
        folder = self.snapshot.folder(filled=any(job.seat.has_tools for job in jobs))
        deadline = time.monotonic() + (self.deadline - time.monotonic()) * share
        tasks = [(job.seat.vendor, lambda job=job: self._answer(job, folder, deadline)) for job in jobs]
        results = in_parallel(tasks, self.config.budget.concurrency)
        self.snapshot.verify()
        return results

    def _answer(self, job: Job[T], folder: Path, deadline: float) -> T | None:
        seat, user = job.seat, self.session.user_store
        slots = [f"{seat.vendor}-{slot}" for slot in range(self.config.budget.concurrency)]
        try:
            with user.lock(*slots, deadline=deadline):
                if seat.state in ("ready", "failed"):
                    availability.claim_probe(seat, user)
                    return self._attempts(job, folder, deadline)
        except Incomplete as error:
            seat.mark(ReviewerError("failed", error.cause, error.remedy))
        except ReviewerError as error:
            error.detail = self.session.secrets.scrub(error.detail)
            seat.mark(availability.note_failure(seat, user, error))
        finally:
            self.session.progress.set(job.key, None)
        return None

    def _attempts(self, job: Job[T], folder: Path, deadline: float) -> T:
        # The snapshot's scan may have found values that recur in the prompt.
        prompt, partial = self.session.secrets.mask(job.prompt), None
        failure = availability.as_reviewer_error(process.Timeout("timed out before it could be called"))
        for _ in range(ATTEMPTS):
            if failure.state != "failed" or time.monotonic() >= deadline or process.stopping.is_set():
                break
            try:
                reply = self._call(job, prompt, folder, deadline)
                answer = answers.parse(reply.text, job.kind)
                # Through the types and back, so that a secret can't hide behind JSON escapes.
                text = msgspec.json.encode(_scrubbed(msgspec.to_builtins(answer), self.session)).decode()
                partial = answers.parse(text, job.kind)
                self.session.store.write(
                    f"answers/{job.key}", RawAnswer(job.seat.name, job.task, text, reply.model)
                )
                self.answer_keys[job.key] = True
                if not (lack := job.missing(partial)):
                    return partial
                raise answers.InvalidAnswer(lack)
            except answers.InvalidAnswer as error:
                remedy = "Run again later. If it goes on, see `adversarial-review doctor`."
                failure = ReviewerError("failed", str(error), remedy)
                prompt = f"{prompt}\nYour last try was unusable: {str(error)[:200]}.\n"
            except Exception as error:
                failure = availability.as_reviewer_error(error)
        if partial is None:
            raise failure
        job.seat.mark(failure)
        return partial

    def _call(self, job: Job[T], prompt: str, folder: Path, deadline: float) -> Reply:
        seat, progress = job.seat, self.session.progress
        assert seat.reviewer
        progress.set(job.key, f"{seat.name}: {job.task}")
        self._count(Usage(calls=1, prompt_bytes=len(prompt.encode())))
        reply = seat.reviewer.ask(
            Request(
                task=job.task,
                prompt=prompt,
                schema=answers.schema_of(job.kind),
                findings=job.findings,
                folder=folder,
                scratch=Path(tempfile.mkdtemp(dir=self.session.git.scratch)),
                effort=seat.config.effort or job.effort,
                deadline=deadline,
                env=process.child_environment(),
                progress=lambda activity: progress.set(job.key, f"{seat.name}: {job.task}, {activity}"),
            )
        )
        self._count(
            Usage(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens, cost_usd=reply.cost_usd)
        )
        seat.models |= {reply.model} - {""}
        if seat.state != "rate_limited":
            availability.note_success(seat, self.session.user_store)
        return reply

    def _count(self, more: Usage) -> None:
        with self._counting:
            self.usage += more


def _scrubbed(value: Any, session: Session) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(item, session) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_scrubbed(item, session) for item in value]
    return session.secrets.scrub(value) if isinstance(value, str) and len(value) > 8 else value
