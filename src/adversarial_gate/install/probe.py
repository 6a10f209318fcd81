"""Finds out whether a reviewer works: its own preflight, then one tiny call to its model."""

import tempfile
import time
from pathlib import Path

import msgspec

from adversarial_gate.review import answers, availability
from adversarial_gate.review.seats import Seat
from adversarial_gate.reviewers.base import Request, ReviewerError
from adversarial_gate.session import Session
from adversarial_gate.system import process
from adversarial_gate.system.text import digest

SECONDS = 30
_PROMPT = 'This only tests the connection. Use no tool. Answer with this JSON: {"ok": true}\n'


class _Answer(msgspec.Struct, frozen=True):
    ok: bool


class _Probed(msgspec.Struct, frozen=True):
    time: float
    outcome: str


def examine(seat: Seat, session: Session, *, call: bool, refresh: bool) -> None:
    """Set the seat's state and detail. A seat that config or nesting rules out is not touched."""
    if seat.reviewer is None or seat.state != "ready":
        return
    store = session.user_store
    deadline = time.monotonic() + (session.options.timeout or SECONDS)
    try:
        if _preflight(seat, session, deadline):
            if seat.config.type == "command":
                seat.detail = "found; a command is never run just to probe it"
            else:
                seat.detail = _model(seat, session, deadline, refresh) if call else "its model was not probed"
    except Exception as error:
        cause = availability.as_reviewer_error(error)
        cause.detail = session.secrets.scrub(cause.detail)
        seat.mark(availability.note_failure(seat, store, cause))


def _preflight(seat: Seat, session: Session, deadline: float) -> bool:
    """A review trusts a preflight for an hour, but someone who asks may have logged out since."""
    assert seat.reviewer
    try:
        seat.reviewer.probe(
            process.child_environment(), min(deadline, time.monotonic() + availability.PROBE_SECONDS)
        )
    except process.Timeout:
        deadline = time.monotonic()  # Don't wait for it twice.
    availability.preflight(seat, session.user_store, deadline)
    return seat.state == "ready"


def _model(seat: Seat, session: Session, deadline: float, refresh: bool) -> str:
    """A failure is not remembered, so that its repair shows at once."""
    store = session.user_store
    name = f"probes/model-{digest(seat.key, seat.vendor, seat.config.executable)}"
    earlier = store.read(name, _Probed)
    if earlier and not refresh and 0 <= (age := time.time() - earlier.time) < availability.HOUR:
        return f"{earlier.outcome} ({age // 60:.0f} min ago)"
    store.delete(name)
    availability.claim_probe(seat, store)
    try:
        outcome = f"{_ask(seat, session, deadline) or 'its model'} answered"
        availability.note_success(seat, store)
    except process.Timeout:
        outcome = "the probe timed out, which counts as ready"
    if not process.stopping.is_set():
        store.write(name, _Probed(time.time(), outcome))
    return outcome


def _ask(seat: Seat, session: Session, deadline: float) -> str:
    """Returns the model's name. It runs in an empty folder, so no code is sent."""
    assert seat.reviewer
    folder, scratch = (Path(tempfile.mkdtemp(dir=session.git.scratch)) for _ in range(2))
    reply = seat.reviewer.ask(
        Request(
            task="probe",
            prompt=_PROMPT,
            schema=answers.schema_of(_Answer),
            folder=folder,
            scratch=scratch,
            effort=seat.config.effort or "low",
            deadline=deadline,
            env=process.child_environment(),
        )
    )
    try:
        answers.parse(reply.text, _Answer)
    except answers.InvalidAnswer as error:
        remedy = f"Set `model` under [reviewers.{seat.name}] to one that can answer in JSON."
        raise ReviewerError("failed", str(error), remedy) from None
    seat.models |= {reply.model} - {""}
    return reply.model
