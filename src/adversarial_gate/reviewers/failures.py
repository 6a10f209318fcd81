"""Turns what a CLI or an API said into a state and a remedy."""

import re
from datetime import datetime, timedelta

from adversarial_gate.domain.report import State
from adversarial_gate.reviewers.base import ReviewerError
from adversarial_gate.system.patterns import pattern
from adversarial_gate.system.text import squeeze

_DETAIL_LENGTH = 400
BRIEF_SECONDS = 60
"""A limit that ends within this time is waited out."""
_USUAL_WAIT_SECONDS = 5


def _status(code: int) -> str:
    """An HTTP status, but not the same number as a line in a stack trace."""
    return rf"\b(?:http(?:/[\d.]+)?|status|code|error)\W{{1,4}}{code}\b|^{code}\b"


# A limit that only money lifts, one that ends by itself after hours, and signs of a moment's overload.
_BILLING = (
    r"out of credits|spend(?:ing)? (?:cap|limit)|upgrade to plus|credit balance is too low|insufficient_quota"
    r"|check your plan and billing"
)
_USAGE = (
    r"\busage[ _-]limit|hit your [\w -]{0,20}limit|quota (?:exceeded|exhausted)"
    r"|(?:exceeded|exhausted) your [\w ]{0,20}quota"
)
_BUSY = (
    _status(529) + r"|not your usage limit|temporarily limiting|at capacity|high (?:demand|load)"
    r"|overloaded_error|(?:is|are|currently|529) overloaded|process is refreshing"
)
_SIGNS: dict[State, str] = {
    "rate_limited": (
        _status(429) + r"|\brate[ -]limit|rate_limit_(?:error|exceeded)|ratelimiterror|too many requests"
        f"|resource_exhausted|{_USAGE}|{_BILLING}"
    ),
    "not_authed": (
        _status(401) + r"|\bunauthori[sz]ed\b|not (?:logged|signed) in|not authenticated|run /login"
        r"|(?:log|sign) in again|authentication[ _]?(?:error|failed|required)|api key not valid"
        r"|(?:invalid|incorrect)[ _](?:x-)?api[ _-]key|token (?:has |is )?(?:expired|been revoked)"
        r"|session (?:has )?expired|could not be refreshed|failed to authenticate"
        r"|client is no longer supported|unsupported_client"
    ),
    "model_unusable": (
        r"model_not_found|issue with the selected model|(?:unknown|invalid|unsupported) model\b"
        r"|\bmodels?\b.{0,80}(?:not found|does not exist|not supported)"
    ),
}
_BY_STATUS: dict[int | None, State] = {
    401: "not_authed",
    402: "rate_limited",
    403: "not_authed",
    404: "model_unusable",
    429: "rate_limited",
}
_UNREACHABLE = pattern(
    r"connection (?:refused|failed|error)|econnrefused|enotfound|fetch failed|error sending request", re.I
)
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_SPAN = r"(\d+(?:\.\d+)?) ?(d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"


def classify(said: str, status: int | None = None) -> State:
    """The HTTP status decides where it is known and telling. Otherwise the words do."""
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    return next((state for state, sign in _SIGNS.items() if _says(said, sign)), "failed")


def failure(
    name: str, said: str, status: int | None = None, *, login: str, until: float | None = None
) -> ReviewerError:
    """The error for the reviewer `name`. `login` is its remedy for `not_authed`."""
    now = datetime.now()
    until = until or reset_time(said, now)
    if (wait := _brief_wait(said, status, until and until - now.timestamp())) is not None:
        remedy = "The service is busy. Run the review again in a minute."
        return ReviewerError("failed", _shorten(said), remedy, retry_after=wait)
    if status == 402:
        said = f"{said} (out of credits)"
    return explain(name, said, classify(said, status), login=login, until=until)


def explain(name: str, said: str, state: State, *, login: str, until: float | None = None) -> ReviewerError:
    """Like `failure`, where the state is known."""
    if state == "not_authed":
        remedy = login
    elif state == "rate_limited" and _says(said, _BILLING) and not until:
        remedy = f"Add credits, raise the spending cap or change the plan of the account that {name} uses."
    elif state == "rate_limited":
        remedy = "Wait for the limit to reset, or raise it with the vendor. Reviews resume by themselves."
        until = until or reset_time(said, datetime.now())
    elif state == "model_unusable":
        remedy = f"Set `model` under [reviewers.{name}] to a model that your account can use."
    elif _UNREACHABLE.search(said):
        remedy = "Check the network, and the address of any proxy, gateway or local server."
    else:
        remedy = f"Run the review again later. If it fails again, run {name} by hand to see why."
    return ReviewerError(state, _shorten(said), remedy, until=until if state == "rate_limited" else None)


def is_busy(said: str) -> bool:
    """Whether the words say that the service, and not the account, is at its limit."""
    return _says(said, _BUSY)


def _brief_wait(said: str, status: int | None, asked: float | None) -> float | None:
    """The seconds to wait if this is a brief throttle. `asked` is the wait that the vendor named."""
    if asked is not None and asked > BRIEF_SECONDS:
        return None
    if status not in (503, 529) and not is_busy(said):
        if classify(said, status) != "rate_limited":
            return None
        # A usage limit always says what it is or when it ends. A bare 429 is about requests per minute.
        if asked is None and (status == 402 or _says(said, f"{_USAGE}|{_BILLING}")):
            return None
    return _USUAL_WAIT_SECONDS if asked is None else max(asked, 1)


def _says(said: str, sign: str) -> bool:
    return bool(re.search(sign, said, re.I | re.M))


def reset_time(said: str, now: datetime) -> float | None:
    """From "try again in 2h 5m", or "try again at [Jan 4th, 2027] 1:43 PM" in local time."""
    if wait := re.search(rf"(?:again|retry|resets?) (?:in|after) ((?:{_SPAN},? ?)+)", said, re.I):
        spans = re.findall(_SPAN, wait[1].lower())
        return now.timestamp() + sum(float(number) * _UNITS[unit[0]] for number, unit in spans)
    at = re.search(r"again at (?:(\w{3} \d+)[a-z]{2}, (\d{4}) )?(\d+:\d\d [AP]M)", said)
    if not at:
        return None
    day = f"{at[1]} {at[2]}" if at[1] else f"{now:%b %d %Y}"
    try:
        # The seconds are cut off, so the limit may hold until the end of that minute.
        moment = datetime.strptime(f"{day} {at[3]}", "%b %d %Y %I:%M %p") + timedelta(minutes=1)
    except ValueError:
        return None
    return moment.timestamp() if moment > now else None


def _shorten(said: str) -> str:
    """Messages lead with the cause and stack traces end with it, so both ends stay."""
    said, half = squeeze(said), _DETAIL_LENGTH // 2
    return said if len(said) <= _DETAIL_LENGTH else f"{said[:half]} ... {said[-half:]}"
