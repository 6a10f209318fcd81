"""What all of a user's runs know about a reviewer: a recent probe, and a rate limit's cool-down."""

import time

import msgspec

from adversarial_gate.review.seats import Seat
from adversarial_gate.reviewers.base import ReviewerError
from adversarial_gate.system import process
from adversarial_gate.system.state import Store
from adversarial_gate.system.text import digest

HOUR = 3600
PROBE_MINUTES = (5, 10, 20, 40, 60)
PROBE_SECONDS = 10


class CoolDown(msgspec.Struct, frozen=True):
    since: float
    until: float
    next_probe: float


def preflight(seat: Seat, store: Store, deadline: float) -> None:
    """Set the seat's state without calling a model."""
    if seat.reviewer is None or seat.probed:
        return
    seat.probed = True
    env = process.child_environment()
    name = _probe_name(seat)
    try:
        if not 0 <= time.time() - (store.read(name, float) or 0) < HOUR:
            seat.reviewer.probe(env, min(deadline, time.monotonic() + PROBE_SECONDS))
            store.write(name, time.time())
    except process.Timeout:
        pass
    except Exception as error:
        seat.mark(as_reviewer_error(error))
        return
    if (cooling := _cool_down(seat, store)) and time.time() < cooling.next_probe:
        seat.mark(_limited(cooling))


def is_installed(seat: Seat, deadline: float) -> bool:
    try:
        if seat.reviewer:
            seat.reviewer.probe(process.child_environment(), min(deadline, time.monotonic() + PROBE_SECONDS))
    except Exception as error:
        return as_reviewer_error(error).state != "not_installed"
    return True


def claim_probe(seat: Seat, store: Store) -> None:
    """A call during a cool-down is its probe. Other runs then wait for the next one."""
    if cooling := _cool_down(seat, store):
        store.write(f"limits/{seat.vendor}", _schedule(cooling.since, cooling.until))


def note_success(seat: Seat, store: Store) -> None:
    store.delete(f"limits/{seat.vendor}")


def note_failure(seat: Seat, store: Store, error: ReviewerError) -> ReviewerError:
    """Returns the error to report, which for a rate limit says when it ends."""
    if error.state in ("not_authed", "not_installed"):
        store.delete(_probe_name(seat))
    if error.state != "rate_limited":
        return error
    earlier = _cool_down(seat, store)
    since = earlier.since if earlier else time.time()
    cooling = _schedule(since, error.until or (earlier.until if earlier else since + HOUR))
    store.write(f"limits/{seat.vendor}", cooling)
    return _limited(cooling, error.detail)


def as_reviewer_error(error: Exception) -> ReviewerError:
    if isinstance(error, ReviewerError):
        return error
    if isinstance(error, FileNotFoundError) and error.errno is None:
        return ReviewerError("not_installed", str(error), "Install it, or take it off the panel.")
    if isinstance(error, process.Timeout):
        return ReviewerError("failed", str(error), "Allow more time with --timeout, or use --fast.")
    if isinstance(error, process.Flood):
        return ReviewerError("failed", str(error), "Run the reviewer by hand to see why.")
    return ReviewerError("failed", f"crashed: {error!r}", "Run `adversarial-review doctor`.")


def _probe_name(seat: Seat) -> str:
    return f"probes/{digest(seat.key, seat.config.executable, process.child_environment().get('PATH'))}"


def _cool_down(seat: Seat, store: Store) -> CoolDown | None:
    cooling = store.read(f"limits/{seat.vendor}", CoolDown)
    return cooling if cooling and time.time() < cooling.until else None


def _schedule(since: float, until: float) -> CoolDown:
    now = time.time()
    due = next((at for minutes in PROBE_MINUTES if (at := since + 60 * minutes) > now), now + HOUR)
    return CoolDown(since, until, min(due, until))


def _limited(cooling: CoolDown, detail: str = "rate limited") -> ReviewerError:
    until, probe = (
        time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(t)) for t in (cooling.until, cooling.next_probe)
    )
    ends = (
        f"no end was given, so until {until}"
        if round(cooling.until - cooling.since, 3) == HOUR
        else f"until {until}"
    )
    remedy = f"Don't retry now: it clears by itself. A run after {probe} checks whether it has ended."
    return ReviewerError("rate_limited", f"{detail} ({ends})", remedy, until=cooling.until)
